-- Deletes one chunk of the records and tombstones that have expired.
-- Returns whether there is more to do.
-- traits: unswept
local call = require("lib.engine.call")
local followers = require("lib.followers")
local order = require("lib.engine.order")
local pace = require("lib.engine.pace")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")
local tombstones = require("lib.engine.tombstones")

local CHUNK = "256"

local function is_due(cells)
  return cells and (cells["#expires"] or math.huge) <= call.now
end

-- The deadline of the first member of the expiry order. Deadlines are positive.
local function next_deadline(tbl)
  local member = order.first(tbl, "x")
  if not member then return nil end
  return (struct.unpack(">d", string.char(member:byte(2) - 128) .. member:sub(3, 9)))
end

return function(tbl)
  if tbl.absent then return false end
  local first, last = order.up_to("x", call.now)
  for _, member in ipairs(redis.call("ZRANGEBYLEX", tbl.index, first, last, "LIMIT", "0", CHUNK)) do
    local key = member:sub(10)
    if pace.is_spent() then break end
    pace.count(tbl.rows, key)
    pace.count(tbl.side, "t" .. key)
    local cells, buried = rows.get(tbl, key), tombstones.get(tbl, key)
    if is_due(buried and cmsgpack.unpack(buried.row)) then tombstones.purge(tbl, key) end
    if is_due(cells) then followers.remove(tbl, key, cells, "expired") end
    put.remove_member(tbl, member)
  end
  local due = next_deadline(tbl)
  put.head(tbl).due = due
  return due ~= nil and due <= call.now
end
