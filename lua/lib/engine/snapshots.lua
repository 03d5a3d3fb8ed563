-- Clients keep copies of a large table on their disks, encrypted with a key in its head. The key
-- goes with the first text that the table loses, so no copy on any machine outlasts that text.
local put = require("lib.engine.put")

local function loses_text(before, after)
  for name, cell in pairs(before) do
    if cell ~= after[name] and type(cell) == "string" and not name:find("#", 1, true) then
      return true
    end
  end
  return before["#amendment"] and before["#amendment"] ~= after["#amendment"]
end

-- Takes a row's cells before a change, and after it unless the row is gone.
return function(tbl, before, after)
  if not after or loses_text(before, after) then put.head(tbl).snapshot_key = nil end
end
