-- The body of every script: runs a list of operations on one partition, all or nothing.
--
-- KEYS: for each table (one model's records): rows, side, index, log, events. Then any
-- segments of vectors.
-- ARGV: the time, or '' for the server's; '1' for the first table's changes, else ''; the
-- client's time if the server refuses TIME, else ''; then one msgpack [table number, name, args,
-- stream, whether the table is scratch] each.
-- Reply: msgpack [now, false, refusal, table number, detail], or [now, results, changes, whether
-- text was deleted], then each table's settings (false if it is absent) and embedder.
--
-- The changes are those of a small write, so that the writer's own mirror need not ask for it:
-- [the cursor before, the cursor after, changes as read/sync.lua sends them].
local call = require("lib.engine.call")
local commit = require("lib.engine.commit")

local FORMAT = 1
local KEYS_PER_TABLE = 5
local FIRST_REQUEST = 4
local NOTHING = {}

local function load_table(number, is_headless)
  local keys, at = KEYS, (number - 1) * KEYS_PER_TABLE
  local packed = not is_headless and redis.call("HGET", keys[at + 2], "head")
  local head = packed and cmsgpack.unpack(packed)
    or { format = FORMAT, serial = 0, ranks = {}, graphs = {} }
  if head.format > FORMAT then call.refuse("newer_format", { head.format, FORMAT }) end
  return {
    rows = keys[at + 1], side = keys[at + 2], index = keys[at + 3], log = keys[at + 4],
    events = keys[at + 5], head = head, absent = not packed,
    is_whole = packed and redis.call("EXISTS", keys[at + 1], keys[at + 3]) == 2,
    is_due = head.due and head.due <= call.now,
    own_changes = number == 1 and ARGV[2] ~= "" and head.cursor and not head.spaces and {},
  }
end

-- Takes the operations by name, and the sets of those with each trait (see store/_scripts.py).
return function(operations, unswept, headless, mending)
  local argv = ARGV
  local clock = argv[3] == "" and redis.pcall("TIME")
    or require("lib.engine.lent_clock").read(argv[3], FIRST_REQUEST, KEYS_PER_TABLE)
  if clock.err then return cmsgpack.pack({ 0, false, "no_clock", 1, false }) end
  call.clock = clock
  call.now = argv[1] ~= "" and tonumber(argv[1]) or clock.now or clock[1] + clock[2] / 1e6

  local tables, results, number = { false }, { false }, 0
  local finished, failure = pcall(function()
    for i = FIRST_REQUEST, #argv do
      -- Past the list's first byte its items can be read with no table to hold them.
      local _, at, name, args, stream, is_scratch = cmsgpack.unpack_limit(argv[i], 5, 1)
      number = at
      local tbl = tables[at] or load_table(at, headless and headless[name])
      tables[at], tbl.stream, tbl.is_scratch = tbl, stream, is_scratch
      if not (tbl.is_whole or (mending and mending[name]) or (headless and headless[name])) then
        require("lib.engine.damage")(tbl)
        tbl.is_whole = true
      end
      -- The client sweeps and asks again, so no operation meets an expired record.
      if tbl.is_due and not (unswept and unswept[name]) then call.refuse("expired_rows") end
      results[i - (FIRST_REQUEST - 1)] = operations[name](tbl, args) or false
    end
    -- What an operation left until the end may refuse too.
    for at = 1, #tables do
      local tbl = tables[at]
      number = at
      if tbl.finish then tbl.finish(tbl) end
      if tbl.unlisted then call.refuse("unlisted_streams", tbl.unlisted) end
    end
  end)

  if finished then
    local first = tables[1]
    local before = first.head.cursor
    local reply = { call.now, results, false, false, false, false }
    for at = 1, #tables do
      local tbl = tables[at]
      if tbl.changes then commit(tbl, clock) end
      if tbl.has_deleted and not tbl.is_scratch then reply[4] = true end
      local _, space = next(tbl.head.spaces or NOTHING)
      reply[2 * at + 3] = not tbl.absent and (tbl.head.settings or NOTHING)
      reply[2 * at + 4] = space ~= nil and space.pieces > 0 and space.embedder
    end
    local own = first.own_changes
    if own then reply[3] = { before, first.head.cursor, cmsgpack.pack(own) } end
    return cmsgpack.pack(reply)
  end
  -- Redis does not roll a script back.
  while call.undo do
    redis.call(unpack(call.undo, 2))
    call.undo = call.undo[1]
  end
  if type(failure) ~= "table" or not failure.refusal then error(failure, 0) end
  return cmsgpack.pack({ call.now, false, failure.refusal, number, failure.detail or false })
end
