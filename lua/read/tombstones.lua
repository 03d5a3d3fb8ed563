-- Reads tombstones, newest first.
-- args.key: read only this record's
-- args.limit: else up to this many. Large ones make the page shorter
-- args.before: where the last page ended, if this is not the first
-- Returns [{key, row, at, reason, score} for each, where the page ended or false at the end].
local order = require("lib.engine.order")
local pace = require("lib.engine.pace")

local function add(tbl, found, key)
  pace.count(tbl.side, "t" .. key)
  local packed = redis.call("HGET", tbl.side, "t" .. key)
  if not packed then return end
  local buried = cmsgpack.unpack(packed)
  buried.key, buried.edges = key, nil
  found[#found + 1] = buried
end

return function(tbl, args)
  local found = {}
  if args.key then
    add(tbl, found, args.key)
    return { found, false }
  end
  for i, member in ipairs(order.descending(tbl, "t", args.limit, args.before)) do
    add(tbl, found, member:sub(10))
    if i == args.limit or pace.is_spent() then return { found, member } end
  end
  return { found, false }
end
