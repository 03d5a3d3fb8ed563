-- Brings a mirror up to date, one bounded step a call.
-- args.epoch: the table's epoch when the mirror last read it
-- args.cursor: the last log entry that the mirror has applied
-- args.scan: while the mirror loads, [hash number, HSCAN cursor]
-- Returns false if nothing changed. Else {epoch, cursor, scan, reset, more, changes}, where
-- `changes` is a msgpack list of kind, id and value (false if gone), repeated.

local LOG_PAGE, SCAN_PAGE = 1024, "64"
local MOST_VALUES, MOST_BYTES = 1024, 2 ^ 21

local function add(step, kind, id, value)
  local changes, last = step.changes, #step.changes
  changes[last + 1], changes[last + 2], changes[last + 3] = kind, id, value
  step.bytes = step.bytes + (value and #value or 0)
end

local function is_full(step)
  return #step.changes >= 3 * MOST_VALUES or step.bytes >= MOST_BYTES
end

-- Returns the last entry read, or nil if the mirror's entry is no longer in the log.
local function follow_log(tbl, step, cursor)
  local entries = redis.call("XRANGE", tbl.log, cursor, "+", "COUNT", LOG_PAGE)
  if not entries[1] or entries[1][1] ~= cursor then return nil end
  local seen = { r = {}, e = {} }
  for i = 2, #entries do
    local kind, id = entries[i][2][1], entries[i][2][2]
    if not seen[kind][id] then
      seen[kind][id] = true
      add(step, kind, id, redis.call("HGET", kind == "r" and tbl.rows or tbl.side, id))
    end
    cursor = entries[i][1]
    if is_full(step) then break end
  end
  return cursor
end

-- Scans the rows, then the edges. Returns where to go on, or nil at the end.
local function continue_scan(tbl, step, hash, position)
  for _ = 1, MOST_VALUES / SCAN_PAGE do
    local reply = hash == 1 and redis.call("HSCAN", tbl.rows, position, "COUNT", SCAN_PAGE)
      or redis.call("HSCAN", tbl.side, position, "MATCH", "e*", "COUNT", SCAN_PAGE)
    local found = reply[2]
    for i = 1, #found, 2 do
      if found[i] ~= "" then add(step, hash == 1 and "r" or "e", found[i], found[i + 1]) end
    end
    position = reply[1]
    if position == "0" then
      if hash == 2 or not next(tbl.head.graphs) then return nil end
      hash = 2
    end
    if is_full(step) then break end
  end
  return { hash, position }
end

return function(tbl, args)
  local head, scan, cursor = tbl.head, args.scan, args.cursor
  if head.epoch == args.epoch and head.cursor == cursor and not scan then return false end

  local step = { changes = {}, bytes = 0 }
  cursor = head.epoch == args.epoch and follow_log(tbl, step, cursor)
  local reset = not cursor
  if reset then cursor, scan = head.cursor, { 1, "0" } end
  if scan then scan = continue_scan(tbl, step, scan[1], scan[2]) end
  return {
    epoch = head.epoch, cursor = cursor, scan = scan, reset = reset,
    more = scan ~= nil or cursor ~= head.cursor, changes = cmsgpack.pack(step.changes),
  }
end
