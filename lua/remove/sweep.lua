-- Deletes one chunk of the records and tombstones that have expired.
-- Returns whether there is more to do.
-- traits: unswept
local call = require("lib.call")
local order = require("lib.order")
local pace = require("lib.pace")
local put = require("lib.put")
local remove = require("lib.removal")
local rows = require("lib.rows")
local tombstones = require("lib.tombstones")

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
    local cells, stone = rows.get(tbl, key), tombstones.get(tbl, key)
    if is_due(stone and cmsgpack.unpack(stone.row)) then tombstones.purge(tbl, key) end
    if is_due(cells) then remove(tbl, key, cells, "expired") end
    put.remove_member(tbl, member)
  end
  local due = next_deadline(tbl)
  put.head(tbl).due = due
  return due ~= nil and due <= call.now
end
