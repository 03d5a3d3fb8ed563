-- Where a row stands in a rank index. lib/ranks.lua has the layout.
local decay = require("lib.decay")
local order = require("lib.order")
local ranks = require("lib.ranks")

local function class_of(base, confidence, to)
  local step = 0
  if base ~= 0 then
    local mantissa, exponent = math.frexp(math.abs(base))
    step = (exponent + 1100) * 8 + math.floor((mantissa - 0.5) * 16)
  end
  local quarter = confidence < 0 and 4 or math.min(math.floor(confidence * 4), 3)
  return struct.pack(">I3B", 0x800000 + (base < 0 and step or -step),
    quarter + (to < math.huge and 8 or 0))
end

-- A row's member, its class with the index id before it, and its closed member if it has one.
return function(rank, key, cells)
  if not cells then return end
  local time, base, confidence, from, to = decay.inputs(cells, rank.columns)
  local class = rank.id .. class_of(base, confidence, to)
  local inputs = struct.pack(ranks.INPUTS, time, base, confidence, from, to)
  return "r" .. class .. order.number(-time) .. key .. "\0" .. inputs, class,
    to < math.huge and "c" .. rank.id .. order.number(to) .. key or nil
end
