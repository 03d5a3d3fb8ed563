-- Brings a mirror up to date, one bounded step a call.
-- args.epoch: the table's epoch when the mirror last read it
-- args.cursor: the last log entry that the mirror has applied
-- args.scan: while the mirror loads, [hash number, position in it]
-- args.vectors: whether the mirror follows vectors too
-- Returns false if nothing changed. Else {format, epoch, cursor, scan, reset, more, changes,
-- spaces}, where `changes` is a msgpack list of kind, id and value (false if gone), repeated.
local next_page = require("lib.engine.next_page")
local segments = require("lib.engine.segments")

local SCAN_PAGE = 64
local MOST_VALUES, MOST_BYTES = 1024, 2 ^ 21
-- Hashes are scanned in this order. The segments of each space follow.
local ROWS, SIDE = 1, 2
local PIECE_PAGE, ID_BYTES = 16, 8

local function add(step, kind, id, value)
  local changes, last = step.changes, #step.changes
  changes[last + 1], changes[last + 2], changes[last + 3] = kind, id, value
  step.bytes = step.bytes + (value and #value or 0)
end

local function is_full(step)
  return #step.changes >= 3 * MOST_VALUES or step.bytes >= MOST_BYTES
end

local function add_current(tbl, step, kind, id)
  if kind ~= "v" then
    return add(step, kind, id, redis.call("HGET", kind == "r" and tbl.rows or tbl.side, id))
  end
  for _, space in pairs(step.spaces or {}) do
    if space.id == id:sub(1, ID_BYTES) then
      add(step, "v", id, require("lib.engine.segments").get(tbl, space, id:sub(ID_BYTES + 1)))
    end
  end
end

-- Returns the last entry read, or nil if the mirror's entry is no longer in the log.
local function follow_log(tbl, step, cursor)
  -- The log may have been emptied, and a load would then start again for ever.
  if cursor == tbl.head.cursor then return cursor end
  local page_end = cursor:match("%d+") + MOST_VALUES .. ""
  local entries = redis.call("XRANGE", tbl.log, cursor, page_end)
  if not entries[2] or entries[1][1] ~= cursor then return nil end
  local seen = { r = {}, e = {}, v = {} }
  for i = 2, #entries do
    local logged = entries[i][2]
    for at = 1, #logged, 2 do
      local kind, id = logged[at], logged[at + 1]
      if not seen[kind][id] then add_current(tbl, step, kind, id) end
      seen[kind][id] = true
    end
    cursor = entries[i][1]
    if is_full(step) then break end
  end
  return cursor
end

-- Scans the rows, then the edges. Returns where to go on, or nil at the end.
local function scan_records(tbl, step, hash, position)
  for _ = 1, MOST_VALUES / SCAN_PAGE do
    local found
    if hash == ROWS then
      position, found = next_page(tbl.rows, position, SCAN_PAGE)
    else
      position, found = next_page(tbl.side, position, SCAN_PAGE, "MATCH", "e*")
    end
    for i = 1, #found, 2 do
      if found[i] ~= "" then add(step, hash == ROWS and "r" or "e", found[i], found[i + 1]) end
    end
    if position == "0" then
      if hash == SIDE or not next(tbl.head.graphs) then return nil end
      hash = SIDE
    end
    if is_full(step) then break end
  end
  return { hash, position }
end

-- Scans every space's segment of one number, then the next. A new space or segment does not
-- change the numbers, and the log has all of its pieces. `positions` has each field's cursor.
local function scan_segments(tbl, step, number, positions)
  local exists = false
  for field, space in pairs(step.spaces or {}) do
    exists = exists or space.segments[number] ~= nil
    while space.segments[number] and positions[field] ~= "" do
      if is_full(step) then return { SIDE + number, positions } end
      local key, position = segments.key(tbl, space, number), positions[field] or "0"
      local found
      position, found = next_page(key, position, PIECE_PAGE)
      for i = 1, #found, 2 do
        if found[i] ~= "" then add(step, "v", space.id .. found[i], found[i + 1]) end
      end
      positions[field] = position == "0" and "" or position
    end
  end
  return exists and scan_segments(tbl, step, number + 1, {}) or nil
end

local function continue_scan(tbl, step, hash, position)
  if hash > SIDE then return scan_segments(tbl, step, hash - SIDE, position) end
  return scan_records(tbl, step, hash, position) or scan_segments(tbl, step, 1, {})
end

return function(tbl, args)
  local head, scan, cursor = tbl.head, args.scan, args.cursor
  if head.epoch == args.epoch and head.cursor == cursor and (tbl.absent or not scan) then
    return false
  end

  local step = { changes = {}, bytes = 0, spaces = args.vectors and head.spaces or nil }
  for field, space in pairs(step.spaces or {}) do
    add(step, "s", field, cmsgpack.pack(space.id, space.dimensions or 0))
  end
  cursor = head.epoch == args.epoch and follow_log(tbl, step, cursor)
  local reset = not cursor
  if reset then cursor, scan = head.cursor, { ROWS, "0" } end
  if scan then scan = continue_scan(tbl, step, scan[1], scan[2]) end
  return {
    epoch = head.epoch, cursor = cursor, scan = scan, reset = reset, spaces = step.spaces,
    format = not tbl.absent and head.format or nil,
    more = scan ~= nil or cursor ~= head.cursor, changes = cmsgpack.pack(step.changes),
  }
end
