-- Reads tombstones.
-- args.key: read only this record's
-- args.limit: else the newest, up to this many (-1 for all)
-- Returns {key, row, at, reason, score} for each.
local order = require("lib.order")

return function(tbl, args)
  local keys, found = { args.key }, {}
  if not args.key then
    for i, member in ipairs(order.descending(tbl, "t", args.limit)) do keys[i] = member:sub(10) end
  end
  for _, key in ipairs(keys) do
    local packed = redis.call("HGET", tbl.side, "t" .. key)
    if packed then
      local stone = cmsgpack.unpack(packed)
      stone.key, stone.edges = key, nil
      found[#found + 1] = stone
    end
  end
  return found
end
