-- Brings a copy of a table's facts one bounded step nearer to the table. What is derived from
-- them is left out. The steps of one script share its bounds, and see one moment.
-- args.place: from the call before: {epoch, cursor, unlogged, parts still to scan, position, event}
-- args.wanted: names that have changed since the copy got them
-- Returns false for an absent table, "erased", or "outrun" if the log lacks a change.
-- Else {head, place, changed = names, items = name and value (false if gone) repeated, events =
-- how many there are, first_event, is_current = whether only changed names are left to read}.
--
-- A name is a letter, then: "r" a key, "s" a field of the side hash, "i" a member of the index,
-- "v" a space's id and a piece's address, or "x" an event's id.
local call = require("lib.engine.call")
local derived = require("lib.derived")
local next_page = require("lib.engine.next_page")
local put = require("lib.engine.put")
local segments = require("lib.engine.segments")

-- A page's size is known only once it has been read, and each value may be large.
local SCAN_PAGE, EVENT_PAGE, LOG_PAGE, INDEX_PAGE = 2, 2, 16, 64
local MOST_BYTES, ITEM_COST = 2 ^ 22, 1024
local MOST_LOG_BYTES, CHANGE_COST = 2 ^ 21, 256
local ID_BYTES = 8

local bytes, log_bytes = 0, 0

local function add(step, name, value)
  local items = step.items
  items[#items + 1] = name
  items[#items + 1] = value
  bytes = bytes + ITEM_COST + #name + (value and #value or 0)
end

local function space_of(tbl, name)
  for _, space in pairs(tbl.head.spaces or {}) do
    if space.id == name:sub(1, ID_BYTES) then return space end
  end
end

local function name_of(kind, id)
  if kind == "e" then return "s" .. id end
  return id:sub(1, ID_BYTES) == put.NO_SPACE and kind == "v" and id:sub(ID_BYTES + 1) or kind .. id
end

-- Returns whether the log still had the cursor.
local function follow_log(tbl, step, place)
  local seen = {}
  while place.cursor ~= tbl.head.cursor do
    local entries = redis.call("XRANGE", tbl.log, place.cursor, "+", "COUNT", LOG_PAGE)
    if not entries[2] or entries[1][1] ~= place.cursor then return false end
    for i = 2, #entries do
      local logged = entries[i][2]
      for at = 1, #logged, 2 do
        local name = name_of(logged[at], logged[at + 1])
        if #name > 1 and not seen[name] then step.changed[#step.changed + 1] = name end
        seen[name], log_bytes = true, log_bytes + CHANGE_COST + #name
      end
    end
    place.cursor = entries[#entries][1]
    if log_bytes >= MOST_LOG_BYTES then break end
  end
  return true
end

local function value_of(tbl, name)
  local letter, id = name:sub(1, 1), name:sub(2)
  if letter == "r" then return redis.call("HGET", tbl.rows, id) end
  if letter == "s" then return redis.call("HGET", tbl.side, id) end
  if letter == "i" then return redis.call("ZSCORE", tbl.index, id) and "" end
  local space = space_of(tbl, id)
  return space and segments.get(tbl, space, id:sub(ID_BYTES + 1)) or false
end

local function read_again(tbl, step, names, seen)
  for _, name in ipairs(names) do
    if bytes >= MOST_BYTES then return end
    if not seen[name] then add(step, name, value_of(tbl, name)) end
    seen[name] = true
  end
end

-- These two read one page, and return the next position, or nil at the end.
local function scan_hash(step, key, prefix, position)
  local following, found = next_page(key, position or "0", SCAN_PAGE)
  for i = 1, #found, 2 do
    local name = prefix .. found[i]
    if name ~= prefix and name ~= "shead" then
      if bytes < MOST_BYTES then
        add(step, name, found[i + 1])
      else
        step.changed[#step.changed + 1] = name
      end
    end
  end
  bytes = bytes + ITEM_COST / 4
  return following ~= "0" and following or nil
end

local function scan_index(tbl, step, position)
  local page = redis.call("ZRANGEBYLEX", tbl.index, position or "(", "+", "LIMIT", "0", INDEX_PAGE)
  for _, member in ipairs(page) do
    if derived.is_fact(member) then add(step, "i" .. member, "") else bytes = bytes + ITEM_COST end
  end
  local last = page[INDEX_PAGE]
  if not last then return nil end
  -- Most of the index is derived, and is passed a letter at a time.
  return derived.is_fact(last:sub(1, 1)) and "(" .. last or "[" .. string.char(last:byte() + 1)
end

local function scan(tbl, step, part, position)
  if part == "index" then return scan_index(tbl, step, position) end
  if part == "rows" or part == "side" then
    return scan_hash(step, tbl[part], part:sub(1, 1), position)
  end
  local space = space_of(tbl, part)
  if not space then return nil end
  local key = segments.key(tbl, space, tonumber(part:sub(ID_BYTES + 1)))
  return scan_hash(step, key, "v" .. space.id, position)
end

-- Returns whether it read the last one.
local function read_events(tbl, step, place)
  while bytes < MOST_BYTES do
    local start = place.event and "(" .. place.event or "-"
    local page = redis.call("XRANGE", tbl.events, start, "+", "COUNT", EVENT_PAGE)
    for _, event in ipairs(page) do
      add(step, "x" .. event[1], cmsgpack.pack(event[2]))
      place.event = event[1]
    end
    if #page < EVENT_PAGE then return true end
  end
  return false
end

-- A later segment needs no scan, since the log has all of its pieces.
local function first_place(head)
  local parts = { "rows", "side", "index" }
  for _, space in pairs(head.spaces or {}) do
    for number = 1, #space.segments do parts[#parts + 1] = space.id .. number end
  end
  return { epoch = head.epoch, cursor = head.cursor, unlogged = head.unlogged, parts = parts }
end

return function(tbl, args)
  local head = tbl.head
  if tbl.absent then return args.place and "erased" end
  if redis.call("HEXISTS", tbl.rows, "") == 0 then call.refuse("missing_key", tbl.rows) end
  local place = args.place or first_place(head)
  if place.epoch ~= head.epoch then return "erased" end
  local step = { head = head, place = place, changed = {}, items = {} }
  if place.unlogged ~= head.unlogged or not follow_log(tbl, step, place) then return "outrun" end

  while place.parts[1] and bytes < MOST_BYTES do
    place.position = scan(tbl, step, place.parts[1], place.position)
    if not place.position then table.remove(place.parts, 1) end
  end
  local seen = {}
  read_again(tbl, step, args.wanted, seen)
  read_again(tbl, step, step.changed, seen)
  step.events = redis.call("XLEN", tbl.events)
  step.is_current = read_events(tbl, step, place) and place.cursor == head.cursor
  if step.is_current and step.events > 0 then
    step.first_event = redis.call("XRANGE", tbl.events, "-", "+", "COUNT", "1")[1][1]
  end
  return step
end
