-- Moves a running centroid part of the way to a vector. A new one starts at the origin.
-- args.key: the centroid's row
-- args.towards: the vector, as little-endian doubles
-- args.share: how far to go, from 0 to 1
-- Returns the length of the move.
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells, towards = rows.get(tbl, args.key) or rows.new(tbl, {}), args.towards
  local old = cells.centroid and #cells.centroid == #towards + 1 and cells.centroid
  local parts, squares = { "b" }, 0
  for at = 1, #towards, 8 do
    local from = old and struct.unpack("<d", old, at + 1) or 0
    local move = args.share * (struct.unpack("<d", towards, at) - from)
    parts[#parts + 1], squares = struct.pack("<d", from + move), squares + move * move
  end
  cells.centroid = table.concat(parts)
  rows.put(tbl, args.key, cells)
  return math.sqrt(squares)
end
