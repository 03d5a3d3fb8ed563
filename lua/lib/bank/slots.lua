-- The entries that share a key or a text, in the order said.
-- The index holds "k" slot time serial key.
local order = require("lib.engine.order")

local slots = {}

function slots.member(key, cells)
  local slot = cells and cells["#slot"]
  return slot and "k" .. slot .. order.number(cells.at) .. order.number(cells["#serial"]) .. key
    or nil
end

return slots
