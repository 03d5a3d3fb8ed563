-- Keeps a rank index in step with the rows.
local call = require("lib.engine.call")
local decay = require("lib.engine.decay")
local order = require("lib.engine.order")
local put = require("lib.engine.put")
local rank_members = require("lib.engine.rank_members")
local ranks = require("lib.engine.ranks")

local rank_upkeep = {}

-- Records mostly arrive in order of time. So that each need not move its class's ceiling, that
-- moves further than it must: by this share of its age, and these seconds.
local SLACK_SHARE, SLACK_SECONDS = 1 / 64, 600

-- The class that was last widened, and its member of the directory.
local last_table, last_class, last_entry

-- Ceilings only widen while a class is listed. A loose one costs time, never a result.
local function widen(tbl, class, time, base, confidence, to)
  if class ~= last_class or tbl ~= last_table then
    last_table, last_class, last_entry = tbl, class, order.first(tbl, "d" .. class)
  end
  local t0, t1, b0, b1, c0, c1, last = time, time, base, base, confidence, confidence, to
  if last_entry then
    t0, t1, b0, b1, c0, c1, last = struct.unpack(ranks.CEILINGS, last_entry, ranks.CLASS_END + 1)
    if t0 <= time and time <= t1 and b0 <= base and base <= b1
      and c0 <= confidence and confidence <= c1 and to <= last then
      return
    end
  end
  local min, max = math.min, math.max
  local slack = math.abs(call.now - time) * SLACK_SHARE + SLACK_SECONDS
  t0, t1 = time < t0 and time - slack or t0, time > t1 and time + slack or t1
  local entry = "d" .. class .. struct.pack(ranks.CEILINGS,
    t0, t1, min(b0, base), max(b1, base), min(c0, confidence), max(c1, confidence), max(last, to))
  put.replace_member(tbl, last_entry, entry)
  last_entry, put.head(tbl).newest = entry, max(tbl.head.newest or t1, t1)
end

-- Takes the classes of a family out of the directory, if it has no records. Until then an empty
-- class may stay, which spares a change of confidence from looking.
function rank_upkeep.prune(tbl, class)
  local family = class:sub(1, -2)
  if order.first(tbl, "r" .. family) then return end
  for _, entry in ipairs(order.ascending(tbl, "d" .. family, "-1")) do
    put.remove_member(tbl, entry)
  end
  last_class = nil
end

-- `before` and `after` are the row's cells; nil where it does not exist.
function rank_upkeep.move(tbl, id, key, before, after)
  local old, old_class, old_closed, new, class, closed, time, base, confidence, to
  if before then old, old_class, old_closed = rank_members.of(tbl, id, key, before) end
  if after then
    new, class, closed, time, base, confidence, to = rank_members.of(tbl, id, key, after)
  end
  if old == new then return end
  put.replace_member(tbl, old, new)
  if old_closed ~= closed then put.replace_member(tbl, old_closed, closed) end
  if new then widen(tbl, class, time, base, confidence, to) end
  if old and old_class ~= class then require("lib.engine.rank_upkeep").prune(tbl, old_class) end
end

-- The same for a row that is about to get this confidence, and changes in nothing else.
function rank_upkeep.reweigh(tbl, id, key, cells, confidence)
  local time, base, before, from, to = decay.inputs(cells, tbl.head.ranks[id])
  local after = confidence + (cells["#lift"] or 0)
  local old = rank_members.place(id, key, time, base, before, from, to)
  local new, class = rank_members.place(id, key, time, base, after, from, to)
  put.replace_member(tbl, old, new)
  widen(tbl, class, time, base, after, to)
end

return rank_upkeep
