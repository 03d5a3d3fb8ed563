-- The entry of a bank that now holds a key.
-- args.slot: the key's digest
-- Returns [id, row], or false.
local call = require("lib.engine.call")
local order = require("lib.engine.order")

return function(tbl, args)
  local prefix = "k" .. args.slot
  local member = order.descending(tbl, prefix, "1")[1]
  if not member then return false end
  local id = member:sub(#prefix + 17)
  local row = redis.call("HGET", tbl.rows, id)
  return (cmsgpack.unpack(row)["validity#until"] or math.huge) > call.now and { id, row }
end
