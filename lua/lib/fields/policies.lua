-- The policies for one state and action. The index holds "g" group key.

local policies = {}

function policies.member(key, cells)
  return cells and cells["#group"] and "g" .. cells["#group"] .. key or nil
end

return policies
