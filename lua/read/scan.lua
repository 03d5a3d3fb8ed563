-- Scores one chunk of records, for rankings that no index bounds.
-- args.keys: the records to score; if absent, the next chunk of the whole table
-- args.position: where that chunk begins: "0", or as the last reply gave it
-- args.columns: the cells that rank a row (see lib/engine/decay.lua)
-- args.curve: rate, strength and initial
-- args.cycles: cell, amplitude, period and phase of each cycle
-- args.pressure: cell and rate, if the field has pressure
-- args.now: the time to score at, so that all chunks of one ranking agree
-- args.limit: how many to return
-- args.gated: whether to drop records that are not valid
-- args.as_of: the time at which they must be valid; default now
-- args.indexed: the columns of the rank index that lists closed records
-- args.pretrim_ratio: the most closed records for each stored one at which a whole table pre-trims
-- Returns {found = [key, score, timestamp, row] for each, position, read}. At the table's end the
-- position is "0". `read` counts the records that it came to: large rows cut a chunk short.
local call = require("lib.engine.call")
local census = require("lib.engine.census")
local decay = require("lib.engine.decay")
local leaders = require("lib.engine.leaders")
local next_page = require("lib.engine.next_page")

local CHUNK, MOST_BYTES = 1000, 2 ^ 20
-- A row costs more by its key than from HSCAN, which fewer closed records would not make up for.
local LEAST_CLOSED_SHARE = 1 / 8

-- Keys and rows by turns, as from HSCAN.
local function fetch(tbl, keys)
  local found, bytes = {}, 0
  for i = 1, #keys do
    local packed = redis.call("HGET", tbl.rows, keys[i])
    found[2 * i - 1], found[2 * i], bytes = keys[i], packed, bytes + #(packed or "")
    if bytes >= MOST_BYTES then break end
  end
  return found
end

local function should_pretrim(tbl, args, as_of)
  if not as_of or args.pretrim_ratio <= 0 then return false end
  local share = census.closed(tbl, args.indexed, as_of) / math.max(census.stored(tbl), 1)
  return LEAST_CLOSED_SHARE <= share and share <= args.pretrim_ratio
end

-- Pre-trim takes its keys from the index. Its position is the log's cursor and the last member.
local function next_chunk(tbl, args, as_of)
  local position, cursor = args.position, tbl.head.cursor
  if position == "0" and should_pretrim(tbl, args, as_of) then position = { cursor } end
  if type(position) == "string" then return next_page(tbl.rows, position, CHUNK) end
  -- A write may have moved a record to a part of the index that is passed. HSCAN misses none.
  if position[1] ~= cursor then return next_page(tbl.rows, "0", CHUNK) end
  local keys, members = census.unclosed(tbl, args.indexed, as_of, CHUNK, position[2])
  local found = fetch(tbl, keys)
  return keys[1] and { cursor, members[#found / 2] } or "0", found
end

return function(tbl, args)
  local now = args.now or call.now
  local as_of, position, found = args.gated and (args.as_of or now), "0", args.keys
  if found then found = fetch(tbl, found) else position, found = next_chunk(tbl, args, as_of) end

  local board, factor = leaders.new(args.limit, 1), decay.factor(args.curve, now)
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
  return { found = leaders.with_rows(board, tbl), position = position, read = #found / 2 }
end
