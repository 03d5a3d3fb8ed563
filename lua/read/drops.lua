-- What the never-record firewall has dropped.
-- args.limit: the most log entries to return
-- Returns {counts = reason -> count, log = [id, reason, detector, time] for each, newest first}.
local order = require("lib.engine.order")

return function(tbl, args)
  local counts, log = redis.call("HGET", tbl.side, "drops"), {}
  for i, member in ipairs(order.descending(tbl, "n", args.limit)) do
    log[i] = cmsgpack.unpack(member:sub(10))
  end
  return { counts = counts and cmsgpack.unpack(counts) or {}, log = log }
end
