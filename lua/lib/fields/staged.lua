-- Reads that wait for an outcome: "s" key -> count, latest, deadline, in the side hash.
-- Mirrors do not hold them, so they are not logged.
local call = require("lib.engine.call")
local put = require("lib.engine.put")

local staged = {}

local function live(packed)
  if not packed then return 0 end
  local count, latest, deadline = struct.unpack(">ddd", packed)
  return deadline > call.now and count or 0, latest
end

function staged.add(tbl, key, ttl)
  local name = "s" .. key
  local count = live(put.read(tbl.side, name))
  put.side(tbl, name, struct.pack(">ddd", count + 1, call.now, call.now + ttl))
end

-- Removes the record's staged reads. Returns their count and the time of the latest.
function staged.take(tbl, key)
  return live(put.side(tbl, "s" .. key, nil))
end

function staged.move(tbl, old_key, new_key)
  put.side(tbl, "s" .. new_key, put.side(tbl, "s" .. old_key, nil) or nil)
end

return staged
