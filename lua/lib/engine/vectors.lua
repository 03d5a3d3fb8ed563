-- Keeps vectors with the text that they were made from, and no longer.
--
-- A space is one field's vectors from one embedder. A row's cell "<field>#vectors" points at its
-- own: the space's id, the address of each piece, and "+" while more are to come. A pointer that
-- leaves a row is loose. A row with the same text, or a tombstone, may take it up; otherwise its
-- pieces go when the call ends. The index lists the rows that wait for vectors, under "v" field.
local put = require("lib.engine.put")
local segments = require("lib.engine.segments")

local vectors = {}

vectors.ID = 8 -- bytes
vectors.ADDRESS = 8
vectors.PARTIAL = "+"

local NONE = {}

function vectors.cell(space)
  return space.field .. "#vectors"
end

function vectors.waiting_prefix(space)
  return "v" .. space.field .. "\0"
end

-- The row's pointer, unless it is left over from another space.
function vectors.pointer(space, cells)
  local pointer = cells and cells[vectors.cell(space)]
  return type(pointer) == "string" and pointer:sub(1, vectors.ID) == space.id and pointer or nil
end

-- The SHA-1 of the cells that are embedded.
function vectors.digest(space, cells)
  local parts = {}
  for i, name in ipairs(space.sources) do parts[i] = cells[name] or "" end
  return redis.sha1hex(table.concat(parts, "\0"))
end

function vectors.is_whole(pointer)
  return pointer ~= nil and (#pointer - vectors.ID) % vectors.ADDRESS == 0
end

-- The row's member of the index, if it has a text and lacks some of its vectors.
function vectors.waiting_member(space, key, cells)
  local text = cells and cells[space.sources[1]]
  if type(text) ~= "string" or text:sub(1, 1) ~= "s" then return nil end
  if vectors.is_whole(vectors.pointer(space, cells)) then return nil end
  return vectors.waiting_prefix(space) .. key
end

function vectors.addresses(pointer)
  local addresses = {}
  for at = vectors.ID + 1, #(pointer or "") - vectors.ADDRESS + 1, vectors.ADDRESS do
    addresses[#addresses + 1] = pointer:sub(at, at + vectors.ADDRESS - 1)
  end
  return addresses
end

local function free_loose(tbl)
  for pointer, owner in pairs(tbl.loose) do
    for _, address in ipairs(vectors.addresses(pointer)) do
      segments.remove(tbl, owner.space, address)
    end
  end
end

local function loosen(tbl, space, cells)
  local pointer = vectors.pointer(space, cells)
  if not pointer then return end
  tbl.loose, tbl.finish = tbl.loose or {}, free_loose
  tbl.loose[pointer] = { space = space, cells = cells }
end

-- A copied or imported pointer is not loose, so no two rows ever share a piece.
local function take_up(tbl, space, cells)
  local pointer = cells[vectors.cell(space)]
  local owner = pointer and tbl.loose and tbl.loose[pointer]
  for _, name in ipairs(space.sources) do
    owner = owner and owner.cells[name] == cells[name] and owner
  end
  if owner then tbl.loose[pointer] = nil else cells[vectors.cell(space)] = nil end
end

-- Call before a row changes from `before` to `cells`. Either may be nil.
function vectors.follow(tbl, key, before, cells)
  for _, space in pairs(tbl.head.spaces) do
    loosen(tbl, space, before)
    if cells then take_up(tbl, space, cells) end
    if vectors.is_whole(vectors.pointer(space, before)) then space.whole = space.whole - 1 end
    if vectors.is_whole(vectors.pointer(space, cells)) then space.whole = space.whole + 1 end
    put.replace_member(tbl, vectors.waiting_member(space, key, before),
      vectors.waiting_member(space, key, cells))
  end
end

-- Gives a row a longer pointer in place of its own. The caller then stores the row.
function vectors.extend(tbl, space, cells, pointer)
  cells[vectors.cell(space)] = pointer
  loosen(tbl, space, cells)
end

-- Keeps the vectors that a row has just left: its tombstone or its longer pointer has them.
function vectors.keep(tbl, pointer)
  if pointer then tbl.loose[pointer] = nil end
end

function vectors.archive(tbl, cells)
  for _, space in pairs(tbl.head.spaces or NONE) do
    vectors.keep(tbl, vectors.pointer(space, cells))
  end
end

function vectors.unarchive(tbl, cells)
  for _, space in pairs(tbl.head.spaces or NONE) do loosen(tbl, space, cells) end
end

return vectors
