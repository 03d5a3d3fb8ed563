-- Gives a record vectors, if it still has the text that they were made from.
-- It follows write.space in the same call, which vouches for the embedder.
-- args.key: the record
-- args.field: names the space
-- args.digest: the SHA-1 of the cells that were embedded, joined by NUL
-- args.dimensions: the length of a vector
-- args.first: how many of the text's pieces come before these
-- args.pieces: the vectors of its next chunks
-- args.more: whether others follow
-- Returns whether it stored them.
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")
local segments = require("lib.engine.segments")
local vectors = require("lib.engine.vectors")

local function settle_dimensions(space, dimensions)
  if space.pieces > 0 and space.dimensions ~= dimensions then
    call.refuse("other_dimensions", { space.dimensions, dimensions })
  end
  space.dimensions = dimensions
end

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if not cells then return false end
  local space = tbl.head.spaces[args.field]
  local old = vectors.pointer(space, cells)
  if vectors.is_whole(old) or vectors.digest(space, cells) ~= args.digest then return false end
  local parts = { old and old:sub(1, -2) or space.id }
  if #parts[1] ~= vectors.ID + args.first * vectors.ADDRESS then return false end

  if args.pieces[1] then settle_dimensions(space, args.dimensions) end
  for i, piece in ipairs(args.pieces) do parts[i + 1] = segments.add(tbl, space, piece) end
  vectors.extend(tbl, space, cells, table.concat(parts) .. (args.more and vectors.PARTIAL or ""))
  rows.put(tbl, args.key, cells)
  vectors.keep(tbl, old)
  return true
end
