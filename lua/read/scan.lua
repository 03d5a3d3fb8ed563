-- Scores one chunk of records, for rankings that no index bounds.
-- args.keys: the records to score; if absent, the next chunk of the whole table
-- args.position: where that chunk begins (see lib/engine/next_page.lua)
-- args.columns: the cells that rank a row (see lib/engine/decay.lua)
-- args.curve: rate, strength and initial
-- args.cycles: cell, amplitude, period and phase of each cycle
-- args.pressure: cell and rate, if the field has pressure
-- args.now: the time to score at, so that all chunks of one ranking agree
-- args.limit: how many to return
-- args.gated: whether to drop records that are not valid
-- args.as_of: the time at which they must be valid; default now
-- args.indexed: the columns of the rank index that lists closed records
-- args.pretrim_ratio: pre-trim if closed records <= this x the keys; 0 or less turns it off
-- Returns {found = [key, score, timestamp, row] for each, position, pretrimmed}.
local call = require("lib.engine.call")
local census = require("lib.engine.census")
local decay = require("lib.engine.decay")
local leaders = require("lib.engine.leaders")
local next_page = require("lib.engine.next_page")

local CHUNK = 1000

-- Pre-trim: reads the closed records once, so that their rows are never fetched.
local function without_closed(tbl, keys, indexed, as_of)
  local closed, open = {}, {}
  local members = redis.call("ZRANGEBYLEX", tbl.index, census.closed_range(tbl, indexed, as_of))
  for i = 1, #members do closed[members[i]:sub(11)] = true end
  for i = 1, #keys do
    if not closed[keys[i]] then open[#open + 1] = keys[i] end
  end
  return open
end

local function fetch(tbl, keys)
  local pairs_found = {}
  for i, key in ipairs(keys) do
    pairs_found[2 * i - 1], pairs_found[2 * i] = key, redis.call("HGET", tbl.rows, key)
  end
  return pairs_found
end

return function(tbl, args)
  local now = args.now or call.now
  local as_of, keys = args.gated and (args.as_of or now), args.keys
  local pretrim = keys and as_of and args.pretrim_ratio > 0
    and census.closed(tbl, args.indexed, as_of) <= args.pretrim_ratio * #keys
  if pretrim then keys = without_closed(tbl, keys, args.indexed, as_of) end
  local chunk = keys and { "0", fetch(tbl, keys) }
    or { next_page(tbl.rows, args.position, CHUNK) }

  local found, board = chunk[2], leaders.new(args.limit, 1)
  local factor = decay.factor(args.curve, now)
  local rhythm = decay.rhythm(args.cycles, args.pressure, now)
  for i = 1, #found, 2 do
    local key, packed = found[i], found[i + 1]
    if packed and key ~= "" then
      local cells = cmsgpack.unpack(packed)
      local time, base, confidence, from, to = decay.inputs(cells, args.columns)
      if not as_of or (from <= as_of and as_of < to) then
        local score = base * factor(time, confidence) + rhythm(cells)
        if leaders.would_take(board, score, time, key) then leaders.add(board, score, time, key) end
      end
    end
  end
  return { found = leaders.with_rows(board, tbl), position = chunk[1], pretrimmed = pretrim }
end
