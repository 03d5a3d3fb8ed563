-- Where a row stands in a rank index. lib/engine/ranks.lua has the layout.
local decay = require("lib.engine.decay")
local order = require("lib.engine.order")
local ranks = require("lib.engine.ranks")

local rank_members = {}

-- Rows that follow each other, and a row before and after a change, mostly share these parts.
local last_time, time_bytes, last_base, step

-- The member for what decay.inputs gave, and its class with the index's id before it.
function rank_members.place(id, key, time, base, confidence, from, to)
  if time ~= last_time then last_time, time_bytes = time, order.number(-time) end
  if base ~= last_base then
    local mantissa, exponent = math.frexp(base)
    local eighths = (base < 0 and -mantissa or mantissa) * 16
    local size = base == 0 and 0 or (exponent + 1099) * 8 + eighths - eighths % 1
    last_base, step = base, 0x8000 + (base < 0 and size or -size)
  end
  local quarters = confidence * 4
  local class = struct.pack(">BBI2B", id, to < decay.NEVER and ranks.ENDING or ranks.OPEN, step,
    quarters < 0 and 4 or quarters >= 3 and 3 or quarters - quarters % 1)
  local inputs = struct.pack(ranks.INPUTS, time, base, confidence, from, to)
  return "r" .. class .. time_bytes .. key .. "\0" .. inputs, class
end

-- A row's member, its class, its closed member or nil, and the inputs that ceilings bound.
function rank_members.of(tbl, id, key, cells)
  local time, base, confidence, from, to = decay.inputs(cells, tbl.head.ranks[id])
  local member, class = rank_members.place(id, key, time, base, confidence, from, to)
  local closed = to < decay.NEVER and "c" .. string.char(id) .. order.number(to) .. key or nil
  return member, class, closed, time, base, confidence, to
end

return rank_members
