-- The numbered hashes that hold a space's vectors. None passes 16 MiB, because a key moves whole.
--
-- A field of a segment is a piece: the vectors of up to 32 chunks of one text. Its name is its
-- address, 2 bytes of segment number and 6 of serial. `space.segments` lists the bytes in each.
local call = require("lib.engine.call")
local put = require("lib.engine.put")

local MOST_BYTES, PIECE_OVERHEAD = 2 ^ 24, 96

local segments = {}

-- The set of the call's keys.
local declared

local function key_of(tbl, space, number)
  return tbl.rows:sub(1, -#"rows" - 1) .. "vectors:" .. space.field .. ":" .. number
end

local function all_keys(tbl)
  local keys = {}
  for _, space in pairs(tbl.head.spaces) do
    for number = 1, #space.segments do keys[#keys + 1] = key_of(tbl, space, number) end
  end
  return keys
end

-- A segment's key. If the call has not declared it, the client learns them all and asks again.
function segments.key(tbl, space, number)
  if not declared then
    declared = {}
    for _, key in ipairs(KEYS) do declared[key] = true end
  end
  local key = key_of(tbl, space, number)
  if not declared[key] then call.refuse("undeclared_segments", all_keys(tbl)) end
  return key
end

function segments.get(tbl, space, address)
  return redis.call("HGET", segments.key(tbl, space, (struct.unpack(">I2", address))), address)
end

-- Stores a piece in the first segment with room, and returns its address.
function segments.add(tbl, space, piece)
  local sizes, size, number = space.segments, #piece + PIECE_OVERHEAD, 1
  while sizes[number] and sizes[number] + size > MOST_BYTES do number = number + 1 end
  local is_new = not sizes[number]
  sizes[number] = (sizes[number] or 0) + size
  local key = segments.key(tbl, space, number)
  if is_new then put.field(tbl, key, "", "") end
  space.pieces, space.serial = space.pieces + 1, space.serial + 1
  local address = struct.pack(">I2I6", number, space.serial)
  put.field(tbl, key, address, piece)
  put.log(tbl, "v", space.id .. address)
  return address
end

function segments.remove(tbl, space, address)
  local number = struct.unpack(">I2", address)
  local piece = put.field(tbl, segments.key(tbl, space, number), address, nil)
  if not piece then return end
  space.pieces = space.pieces - 1
  space.segments[number] = space.segments[number] - #piece - PIECE_OVERHEAD
  put.log(tbl, "v", space.id .. address)
end

-- The keys of a space's segments, all declared.
function segments.keys(tbl, space)
  local keys = {}
  for number = 1, #space.segments do keys[number] = segments.key(tbl, space, number) end
  return keys
end

return segments
