-- Deletes a row or a field of the side hash that cannot be read. A repair then mends the indexes.
-- args.hash: "rows" or "side"
-- args.name: the field
-- args.value: what the client has kept of it. If it now holds anything else, it stays
-- args.is_whole: whether it is a sound row but for a value, so that its links can be followed
-- Returns whether it went.
-- traits: unswept, mending
local followers = require("lib.followers")
local put = require("lib.engine.put")

return function(tbl, args)
  local name, hash = args.name, tbl[args.hash]
  if put.read(hash, name) ~= args.value then return false end
  if args.is_whole then
    followers.remove(tbl, name, cmsgpack.unpack(args.value))
    return true
  end
  put.field(tbl, hash, name, nil)
  if args.hash == "rows" then
    put.log(tbl, "r", name)
    put.head(tbl).snapshot_key = nil
    -- The prose of mental models may quote it.
    put.side(tbl, "models", nil)
  elseif name:sub(1, 1) == "e" then
    put.log(tbl, "e", name)
  end
  return true
end
