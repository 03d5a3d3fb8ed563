-- Takes an exclusive lease on a key, which need have no row. The side hash holds it as "l" key.
-- args.key: what to lease
-- args.token: names the holder
-- args.seconds: how long it lasts
-- Returns whether it was free.
local call = require("lib.engine.call")
local put = require("lib.engine.put")

return function(tbl, args)
  local held = put.read(tbl.side, "l" .. args.key)
  if held and cmsgpack.unpack(held).deadline > call.now then return false end
  local lease = { token = args.token, deadline = call.now + args.seconds }
  put.side(tbl, "l" .. args.key, cmsgpack.pack(lease))
  return true
end
