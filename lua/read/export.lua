-- Reads one chunk of a table's facts. What is derived from them is left out.
-- args.part: "rows", "side", "index" or "events". Without it only the head is read
-- args.position: from the call before
-- Returns false for an absent table. Else {head, items, position = absent at the part's end}.
local call = require("lib.call")
local derived = require("lib.derived")
local next_page = require("lib.next_page")
local order = require("lib.order")
local segments = require("lib.segments")
local vectors = require("lib.vectors")

local SCAN_PAGE, SCANS, PAGE, MOST_BYTES = "16", 16, 512, 2 ^ 21
-- Keeps a line within what an import reads. A record with more is embedded again.
local MOST_VECTOR_BYTES = 48 * 2 ^ 20

local function pieces_of(tbl, space, pointer)
  local pieces, bytes = {}, 0
  for i, address in ipairs(vectors.addresses(pointer)) do
    pieces[i] = segments.get(tbl, space, address)
    if not pieces[i] then return nil end
    bytes = bytes + #pieces[i]
    if bytes > MOST_VECTOR_BYTES then return nil end
  end
  return pieces, bytes
end

local function vectors_of(step, tbl, row)
  if not tbl.head.spaces then return nil end
  local cells, found = cmsgpack.unpack(row), {}
  for field, space in pairs(tbl.head.spaces) do
    local pointer = vectors.pointer(space, cells)
    local pieces, bytes = pieces_of(tbl, space, pointer)
    if pieces and vectors.is_whole(pointer) then
      found[field] = { digest = vectors.digest(space, cells), pieces = pieces }
      step.bytes = step.bytes + bytes
    end
  end
  return found
end

-- What an import needs with a field: a record's vectors, or the shape of a chunk's sketch.
local function context_of(step, tbl, hash, name, value)
  if hash == "rows" then return vectors_of(step, tbl, value) end
  if name:sub(1, 1) == "t" then return vectors_of(step, tbl, cmsgpack.unpack(value).row) end
  local sketch = name:match("^(k.*)#%d+$")
  return sketch and redis.call("HGET", tbl.side, sketch)
end

local function read_hash(tbl, hash, position)
  local step, items, own = { bytes = 0 }, {}, hash == "rows" and "" or "head"
  for _ = 1, SCANS do
    local following, found = next_page(tbl[hash], position or "0", "COUNT", SCAN_PAGE)
    for i = 1, #found, 2 do
      local name, value = found[i], found[i + 1]
      if name ~= own then
        local is_read, context = pcall(context_of, step, tbl, hash, name, value)
        if not is_read then
          if type(context) == "table" and context.refusal then error(context, 0) end
          call.refuse("unreadable", name)
        end
        items[#items + 1] = { name, value, context or false }
        step.bytes = step.bytes + #value
      end
    end
    position = following ~= "0" and following or nil
    if not position or step.bytes >= MOST_BYTES then break end
  end
  return items, position
end

local function read_index(tbl, _, position)
  local page, items = order.ascending(tbl, "", PAGE, position), {}
  for _, member in ipairs(page) do
    if derived.is_fact(member) then items[#items + 1] = { member } end
  end
  return items, page[PAGE]
end

local function read_events(tbl, _, position)
  local start = position and "(" .. position or "-"
  local page = redis.call("XRANGE", tbl.events, start, "+", "COUNT", SCAN_PAGE)
  return page, page[1] and page[#page][1]
end

local READERS = { rows = read_hash, side = read_hash, index = read_index, events = read_events }

return function(tbl, args)
  local has_rows = redis.call("HEXISTS", tbl.rows, "") == 1
  if tbl.absent and not has_rows then return false end
  if tbl.absent or not has_rows then call.refuse("missing_key", has_rows and "side" or "rows") end
  if not args.part then return { head = tbl.head } end
  local items, position = READERS[args.part](tbl, args.part, args.position)
  return { head = tbl.head, items = items, position = position }
end
