-- The order in which records expire. The index holds "x" deadline key.
local order = require("lib.engine.order")

local expiry = {}

function expiry.member(key, cells)
  local deadline = cells and cells["#expires"]
  return deadline and "x" .. order.number(deadline) .. key or nil
end

-- Brings the table's next sweep forward to the row's deadline, if it has one.
function expiry.schedule(tbl, cells)
  local deadline = cells["#expires"]
  if deadline then tbl.head.due = math.min(tbl.head.due or deadline, deadline) end
end

return expiry
