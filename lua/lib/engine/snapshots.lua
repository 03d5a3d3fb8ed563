-- Clients keep copies of a large table on their disks, encrypted with a key in its head. The key
-- goes with the first text that the table loses, so no copy on any machine outlasts that text.
local put = require("lib.engine.put")

-- Metadata is the user's even where it is a number. Of the server's cells, only a reason is.
local function is_users(name, cell)
  if name:sub(1, 9) == "metadata." or name == "#amendment" then return true end
  return type(cell) == "string" and not name:find("#", 1, true)
end

local function has_grown(old, new)
  return type(old) == "string" and type(new) == "string" and new:sub(1, #old) == old
end

local function loses_text(before, after)
  for name, cell in pairs(before) do
    if cell ~= after[name] and is_users(name, cell) and not has_grown(cell, after[name]) then
      return true
    end
  end
end

-- Takes a row's cells before a change, and after it unless the row is gone.
return function(tbl, before, after)
  if not after or loses_text(before, after) then put.head(tbl).snapshot_key = nil end
end
