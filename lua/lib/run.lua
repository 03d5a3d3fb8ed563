-- The body of every script: runs a list of operations on one partition, all or nothing.
--
-- KEYS: for each table (one model's records): rows, side, index, log, events. Then any
-- segments of vectors.
-- ARGV: the time, or '' for the server's; '1' for the first table's trail (see trail.lua), else '';
-- then one msgpack [table number, name, args, stream] each.
-- Reply: msgpack [now, results, trail], or [now, false, refusal, table number, detail].
local call = require("lib.call")

local FORMAT = 1
local KEYS_PER_TABLE = 5
-- Numbers that go to commands are text, which spares the server from printing them.
local LOG_LENGTH = "4096"
-- The doctor must reach a table whose sweep would fail.
local UNSWEPT = {
  ["remove.sweep"] = true, ["remove.unreadable"] = true,
  ["read.audit"] = true, ["write.repair"] = true,
}

local function load_table(number, operation)
  local at = (number - 1) * KEYS_PER_TABLE
  local tbl = {
    rows = KEYS[at + 1], side = KEYS[at + 2], index = KEYS[at + 3],
    log = KEYS[at + 4], events = KEYS[at + 5],
  }
  local packed = operation ~= "remove.wreck" and redis.call("HGET", tbl.side, "head")
  if not packed then
    tbl.absent = true
    tbl.head = { format = FORMAT, serial = 0, ranks = {}, graphs = {} }
    return tbl
  end
  tbl.head = cmsgpack.unpack(packed)
  if tbl.head.format > FORMAT then
    call.refuse("newer_format", { tbl.head.format, FORMAT })
  end
  -- The client sweeps and asks again, so no other operation ever meets an expired record.
  -- Those on streams touch no record.
  local is_due = tbl.head.due and tbl.head.due <= call.now
  if is_due and not UNSWEPT[operation] and not operation:find(".stream_", 1, true) then
    call.refuse("expired_rows")
  end
  return tbl
end

local function write_events(tbl)
  for _, event in ipairs(tbl.emitted) do
    redis.call("XADD", tbl.events, "*", "#stream", event[1], "#n", event[2], "#cells", event[3])
  end
  local keep = tbl.emitted[#tbl.emitted][4]
  if keep then redis.call("XTRIM", tbl.events, "MAXLEN", "~", keep) end
end

-- Streams cannot be taken back, so they are written last. `changes` alternates kinds and ids.
local function commit(tbl)
  local changes = tbl.changes
  if not changes then return end
  if tbl.emitted then write_events(tbl) end
  for i = 1, #changes, 2 do
    tbl.head.cursor =
      redis.call("XADD", tbl.log, "MAXLEN", "~", LOG_LENGTH, "*", changes[i], changes[i + 1])
  end
  redis.call("HSET", tbl.side, "head", cmsgpack.pack(tbl.head))
end

return function(operations)
  call.now = tonumber(ARGV[1])
  if not call.now then
    local time = redis.call("TIME")
    call.now = time[1] + time[2] / 1e6
  end

  local tables, results, number = {}, {}, 0
  local finished, failure = pcall(function()
    for i = 3, #ARGV do
      local request = cmsgpack.unpack(ARGV[i])
      number = request[1]
      tables[number] = tables[number] or load_table(number, request[2])
      tables[number].stream = request[4]
      results[i - 2] = operations[request[2]](tables[number], request[3]) or false
    end
    -- What an operation left until the end may refuse too.
    for at, tbl in pairs(tables) do
      number = at
      if tbl.finish then tbl.finish(tbl) end
      if tbl.unlisted then call.refuse("unlisted_streams", tbl.unlisted) end
    end
  end)

  if finished then
    local first = ARGV[2] ~= "" and tables[1]
    local before = first and first.head.cursor
    for _, tbl in pairs(tables) do commit(tbl) end
    local trail = first and first.changes and require("lib.trail")(first, before)
    return cmsgpack.pack({ call.now, results, trail or false })
  end
  -- Redis does not roll a script back.
  for i = #call.undo, 1, -1 do redis.call(unpack(call.undo[i])) end
  if type(failure) ~= "table" or not failure.refusal then error(failure, 0) end
  return cmsgpack.pack({ call.now, false, failure.refusal, number, failure.detail or false })
end
