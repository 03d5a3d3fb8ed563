-- Counts burials by fingerprint, for the write filter. The side hash holds "u" digest -> count
-- and serial. The index holds "u" serial digest, so that the longest unburied go first.
local order = require("lib.engine.order")
local put = require("lib.engine.put")

local burials = {}

function burials.count(tbl, digest)
  local packed = redis.call("HGET", tbl.side, "u" .. digest)
  if not packed then return 0 end
  local count, serial = struct.unpack(">dd", packed)
  return count, "u" .. order.number(serial) .. digest
end

-- Counts one more, and keeps the newest `keep` fingerprints.
function burials.add(tbl, digest, keep)
  local count, member = burials.count(tbl, digest)
  local serial = put.next_serial(tbl)
  put.side(tbl, "u" .. digest, struct.pack(">dd", count + 1, serial))
  put.replace_member(tbl, member, "u" .. order.number(serial) .. digest)
  local excess = math.max(order.count(tbl, "u") - keep, 0)
  for _, oldest in ipairs(order.ascending(tbl, "u", excess)) do
    put.remove_member(tbl, oldest)
    put.side(tbl, "u" .. oldest:sub(10), nil)
  end
end

return burials
