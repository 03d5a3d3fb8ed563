-- Gives a lease up, unless another holder has taken it since.
-- args.key: what was leased
-- args.token: names the holder
-- Returns whether the holder still had it.
local call = require("lib.engine.call")
local put = require("lib.engine.put")

return function(tbl, args)
  local held = put.read(tbl.side, "l" .. args.key)
  local lease = held and cmsgpack.unpack(held)
  if not lease or lease.token ~= args.token then return false end
  put.side(tbl, "l" .. args.key, nil)
  return lease.deadline > call.now
end
