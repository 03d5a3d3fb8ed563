-- Keeps a rank index in step with the rows.
local call = require("lib.call")
local order = require("lib.order")
local put = require("lib.put")
local rank_members = require("lib.rank_members")
local ranks = require("lib.ranks")

local rank_upkeep = {}

-- Records mostly arrive in order of time. So that each need not move its class's ceiling, that
-- moves further than it must: by this share of its age, and these seconds.
local SLACK_SHARE, SLACK_SECONDS = 1 / 64, 600

-- The class that was last widened, and its member of the directory.
local last_table, last_class, last_entry

-- Ceilings only widen while a class has members. A loose one costs time, never a result.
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
  local entry = "d" .. class .. struct.pack(ranks.CEILINGS,
    time < t0 and time - slack or t0, time > t1 and time + slack or t1,
    min(b0, base), max(b1, base), min(c0, confidence), max(c1, confidence), max(last, to))
  put.replace_member(tbl, last_entry, entry)
  last_entry = entry
end

-- Takes a class out of the directory if it has no records.
function rank_upkeep.prune(tbl, class)
  if order.first(tbl, "r" .. class) then return end
  put.replace_member(tbl, order.first(tbl, "d" .. class), nil)
  last_class = nil
end

-- Moves a row to where `cells` put it, or out if they are nil. The last three are what
-- lib/rank_members.lua gave for it before, if it was there.
function rank_upkeep.move(tbl, id, key, cells, old, old_class, old_closed)
  local new, class, closed, time, base, confidence, to
  if cells then
    new, class, closed, time, base, confidence, to = rank_members(tbl, id, key, cells)
  end
  if old == new then return end
  put.replace_member(tbl, old, new)
  if old_closed ~= closed then put.replace_member(tbl, old_closed, closed) end
  if new then widen(tbl, class, time, base, confidence, to) end
  if old and old_class ~= class then rank_upkeep.prune(tbl, old_class) end
end

return rank_upkeep
