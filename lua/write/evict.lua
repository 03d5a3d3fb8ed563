-- Holds a table to its cap: the lowest decayed scores become tombstones.
-- args.cap: the most records
-- args.current_only: whether closed records are neither counted nor evicted
-- args.spare: a record that must stay. After write/remember.lua, the one that holds the text does
-- args.pin: a boolean cell; records in which it is true stay
-- args.columns: the cells that rank a row (see lib/decay.lua)
-- args.curve: rate, strength and initial
-- args.keep: the most tombstones
-- Returns {evicted = a count, more = whether another call has work to do, spare = for it}.
local call = require("lib.call")
local census = require("lib.census")
local rows = require("lib.rows")
local tombstones = require("lib.tombstones")
local walk = require("lib.walk")

local MOST_PER_CALL = 256

return function(tbl, args)
  local as_of = args.current_only and call.now
  local excess = census.stored(tbl) - args.cap
  if excess > 0 and as_of then excess = excess - census.closed(tbl, args.columns, as_of) end
  if excess <= 0 then return { evicted = 0, more = false } end

  local spare = tbl.remembered or args.spare
  local lowest = walk(tbl, {
    columns = args.columns, curve = args.curve, sign = -1, as_of = as_of,
    limit = math.min(excess, MOST_PER_CALL),
    accept = function(key)
      return key ~= spare and not (args.pin and rows.get(tbl, key)[args.pin] == "T")
    end,
  })
  for _, loser in ipairs(lowest) do
    local key, score = unpack(loser)
    tombstones.bury(tbl, key, rows.get(tbl, key), "cap", -score, args.keep)
  end
  return { evicted = #lowest, more = #lowest == MOST_PER_CALL, spare = spare }
end
