-- Keeps a rank index in step with the rows.
local entries = require("lib.rank_members")
local order = require("lib.order")
local put = require("lib.put")
local ranks = require("lib.ranks")

local min, max = math.min, math.max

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
