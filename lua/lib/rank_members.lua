-- Where a row stands in a rank index. lib/ranks.lua has the layout.
local decay = require("lib.decay")
local order = require("lib.order")
local ranks = require("lib.ranks")

-- Rows that follow each other, and a row before and after a change, mostly share these parts.
local last_time, time_bytes, last_base, step

-- Returns a row's member, its class with the index's id before it, its closed member or nil, and
-- the inputs that ceilings bound: time, base, confidence and end.
return function(tbl, id, key, cells)
  local time, base, confidence, from, to = decay.inputs(cells, tbl.head.ranks[id])
  if time ~= last_time then last_time, time_bytes = time, order.number(-time) end
  if base ~= last_base then
    local mantissa, exponent = math.frexp(base)
    local eighths = (base < 0 and -mantissa or mantissa) * 16
    local size = base == 0 and 0 or (exponent + 1099) * 8 + eighths - eighths % 1
    last_base, step = base, 0x8000 + (base < 0 and size or -size)
  end
  local quarters, ends = confidence * 4, to < decay.NEVER
  local class = struct.pack(">BBI2B", id, ends and ranks.ENDING or ranks.OPEN, step,
    quarters < 0 and 4 or quarters >= 3 and 3 or quarters - quarters % 1)
  local inputs = struct.pack(ranks.INPUTS, time, base, confidence, from, to)
  return "r" .. class .. time_bytes .. key .. "\0" .. inputs, class,
    ends and "c" .. string.char(id) .. order.number(to) .. key or nil, time, base, confidence, to
end
