-- Holds a table to its cap: the lowest decayed scores become tombstones.
-- args.cap: the most records
-- args.current_only: whether closed records are neither counted nor evicted
-- args.spare: a record that must stay. After write/remember.lua, the one that holds the text does
-- args.pin: a boolean cell; records in which it is true stay. It needs current_only
-- args.columns: the cells that rank a row (see lib/engine/decay.lua)
-- args.curve: rate, strength and initial
-- args.keep: the most tombstones, if there is a bound
-- Returns {evicted = a count, more = whether another call has work to do, spare = for it}.
local call = require("lib.engine.call")
local census = require("lib.engine.census")
local pace = require("lib.engine.pace")
local ranks = require("lib.engine.ranks")
local rows = require("lib.engine.rows")
local tombstones = require("lib.engine.tombstones")
local walk = require("lib.engine.walk")

local MOST_PER_CALL, MOST_PINS_PASSED = 256, 200

local evicted, pins_passed = 0, 0

-- The columns to walk by, and which records may go. A table with many pinned records gets a rank
-- index of its own, in which they count as closed, so that no walk has to pass them.
local function candidates(tbl, args, spare)
  local function is_not_spare(key) return key ~= spare end
  if not args.pin then return args.columns, is_not_spare end
  local unpinned = { unpack(args.columns) }
  unpinned[#unpinned + 1] = args.pin
  if ranks.find(tbl, unpinned) then return unpinned, is_not_spare end
  return args.columns, function(key)
    if key == spare then return false end
    if pins_passed > MOST_PINS_PASSED or pace.is_spent() then call.refuse("unindexed", unpinned) end
    pace.count(tbl.rows, key)
    if rows.get(tbl, key)[args.pin] ~= "T" then return true end
    pins_passed = pins_passed + 1
  end
end

local function must_wait()
  return evicted >= MOST_PER_CALL or (evicted > 0 and pace.is_spent())
end

return function(tbl, args)
  local as_of = args.current_only and call.now
  local excess = census.stored(tbl) - args.cap
  if excess > 0 and as_of then excess = excess - census.closed(tbl, args.columns, as_of) end
  if excess <= 0 then return { evicted = 0, more = false } end

  local spare, before = tbl.spare or args.spare, evicted
  if must_wait() then return { evicted = 0, more = true, spare = spare } end
  local columns, accept = candidates(tbl, args, spare)
  local lowest = walk(tbl, {
    columns = columns, curve = args.curve, sign = -1, as_of = as_of, accept = accept,
    limit = math.min(excess, MOST_PER_CALL - evicted),
  })
  for _, loser in ipairs(lowest) do
    local key, score = unpack(loser)
    tombstones.bury(tbl, key, rows.get(tbl, key), "cap", -score, args.keep)
    evicted = evicted + 1
    if must_wait() then break end
  end
  return { evicted = evicted - before, more = must_wait(), spare = spare }
end
