-- Notes that the never-record firewall dropped something. No content is kept.
-- args.id: names the log entry
-- args.reason: the kind of secret
-- args.detector: the rule that found it
-- args.keep: the length of the log
local call = require("lib.engine.call")
local order = require("lib.engine.order")
local put = require("lib.engine.put")

return function(tbl, args)
  local packed = redis.call("HGET", tbl.side, "drops")
  local counts = packed and cmsgpack.unpack(packed) or {}
  counts[args.reason] = (counts[args.reason] or 0) + 1
  put.side(tbl, "drops", cmsgpack.pack(counts))
  local entry = cmsgpack.pack({ args.id, args.reason, args.detector, call.now })
  put.add_fact(tbl, "n" .. order.number(put.next_serial(tbl)) .. entry)
  local excess = math.max(order.count(tbl, "n") - args.keep, 0)
  for _, member in ipairs(order.ascending(tbl, "n", excess)) do put.remove_fact(tbl, member) end
end
