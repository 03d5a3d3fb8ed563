-- Returns the public streams that this table has written to.
-- traits: unswept, mending
local order = require("lib.engine.order")

return function(tbl)
  local names = order.ascending(tbl, "qn", "-1")
  for i, member in ipairs(names) do names[i] = member:sub(3) end
  return names
end
