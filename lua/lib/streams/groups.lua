-- Consumer groups on a table's events. They keep the store's time, and a refusal undoes them.
--
-- The side hash holds "qg" group -> {id, serial} of the last event that the group has passed, and
-- "qp" group id -> {since, deliveries, event} for each event that it has yet to acknowledge. That
-- is a copy, so trimming cannot take it. The index holds "qp" group since id, oldest first.
local call = require("lib.engine.call")
local order = require("lib.engine.order")
local put = require("lib.engine.put")

local groups = {}

-- Ends a lease. Returns it, or nil if the event is not pending.
function groups.release(tbl, group, id)
  local packed = put.side(tbl, "qp" .. group .. id, nil)
  if not packed then return nil end
  local lease = cmsgpack.unpack(packed)
  put.remove_member(tbl, "qp" .. group .. order.number(lease.since) .. id)
  return lease
end

-- Starts a lease, and returns it.
function groups.lease(tbl, group, event, deliveries)
  local lease = { since = call.now, deliveries = deliveries, event = event }
  put.side(tbl, "qp" .. group .. event.id, cmsgpack.pack(lease))
  put.add_member(tbl, "qp" .. group .. order.number(call.now) .. event.id)
  return lease
end

-- The ids of up to `limit` events whose leases began at or before `time`.
function groups.leased_by(tbl, group, time, limit)
  local first, last = order.up_to("qp" .. group, time)
  local ids = redis.call("ZRANGEBYLEX", tbl.index, first, last, "LIMIT", "0", limit)
  for i, member in ipairs(ids) do ids[i] = member:sub(#group + 11) end
  return ids
end

return groups
