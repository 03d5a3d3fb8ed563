-- Keeps a rank index in step with the rows.
local decay = require("lib.decay")
local order = require("lib.order")
local put = require("lib.put")
local ranks = require("lib.ranks")

local min, max = math.min, math.max

local function class_of(base, confidence, to)
  local step = 0
  if base ~= 0 then
    local mantissa, exponent = math.frexp(math.abs(base))
    step = (exponent + 1100) * 8 + math.floor((mantissa - 0.5) * 16)
  end
  local quarter = confidence < 0 and 4 or min(math.floor(confidence * 4), 3)
  return struct.pack(">I3B", 0x800000 + (base < 0 and step or -step),
    quarter + (to < math.huge and 8 or 0))
end

-- A row's member, its class with the index id before it, and its closed member if it has one.
local function entries(rank, key, cells)
  if not cells then return end
  local time, base, confidence, from, to = decay.inputs(cells, rank.columns)
  local class = rank.id .. class_of(base, confidence, to)
  local inputs = struct.pack(ranks.INPUTS, time, base, confidence, from, to)
  return "r" .. class .. order.number(-time) .. key .. "\0" .. inputs, class,
    to < math.huge and "c" .. rank.id .. order.number(to) .. key or nil
end

-- Ceilings only widen while a class has members. A loose one costs time, never a result.
local function widen(tbl, class, member)
  local time, base, confidence, _, to =
    struct.unpack(ranks.INPUTS, member, #member - ranks.INPUTS_BYTES + 1)
  local old = order.ascending(tbl, "d" .. class, "1")[1]
  local t0, t1, b0, b1, c0, c1, last = time, time, base, base, confidence, confidence, to
  if old then
    t0, t1, b0, b1, c0, c1, last = struct.unpack(ranks.CEILINGS, old, ranks.CLASS_END + 1)
    if t0 <= time and time <= t1 and b0 <= base and base <= b1
      and c0 <= confidence and confidence <= c1 and to <= last then
      return
    end
  end
  put.replace_member(tbl, old, "d" .. class .. struct.pack(ranks.CEILINGS,
    min(t0, time), max(t1, time), min(b0, base), max(b1, base),
    min(c0, confidence), max(c1, confidence), max(last, to)))
end

-- `before` and `after` are the row's cells; nil where it does not exist.
return function(tbl, rank, key, before, after)
  local old, old_class, old_closed = entries(rank, key, before)
  local new, new_class, new_closed = entries(rank, key, after)
  if old == new then return end
  put.replace_member(tbl, old, new)
  put.replace_member(tbl, old_closed, new_closed)
  if new then widen(tbl, new_class, new) end
  if old and old_class ~= new_class and not order.ascending(tbl, "r" .. old_class, "1")[1] then
    put.replace_member(tbl, order.ascending(tbl, "d" .. old_class, "1")[1], nil)
  end
end
