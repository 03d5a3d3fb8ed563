-- Counts the outcomes of one action in one state, and creates its policy once they justify it.
--
-- The side hash holds "w" group -> {successes, total, first, has_policy}. The index holds "w" group
-- source position for the latest ids that each source has sent.
-- args.group: the digest of the state and the action, which their policies hold as "#group"
-- args.sources: {digest, whether its positions are in order, {position, success}...} for each
-- args.window: how many ids of a source to remember
-- args.first: the cells that a policy takes from its first event
-- args.least_events: the fewest events for a policy
-- args.threshold: what the Wilson bound must exceed
-- args.z: the width of the interval
-- args.field: the cell that takes the bound
-- args.save: the arguments of write/save.lua for a new policy
-- args.sketch: the same of write/sketch.lua
-- Returns whether it created one.
local decimal = require("lib.fields.decimal")
local order = require("lib.engine.order")
local put = require("lib.engine.put")
local save = require("write.save")
local sketch = require("write.sketch")
local wilson = require("lib.fields.wilson")

-- An id from before a full window may have been counted, so it is passed over.
local function count(tbl, tally, prefix, ordered, outcomes, window)
  local is_full = ordered and order.count(tbl, prefix) >= window
  local floor = is_full and order.first(tbl, prefix) or ""
  for _, outcome in ipairs(outcomes) do
    local member = prefix .. outcome[1]
    if order.before(floor, member) and not redis.call("ZSCORE", tbl.index, member) then
      put.add_fact(tbl, member)
      tally.total = tally.total + 1
      tally.successes = tally.successes + (outcome[2] and 1 or 0)
    end
  end
  local excess = math.max(order.count(tbl, prefix) - window, 0)
  for _, member in ipairs(order.ascending(tbl, prefix, excess)) do
    put.remove_fact(tbl, member)
  end
end

return function(tbl, args)
  local name = "w" .. args.group
  local packed = redis.call("HGET", tbl.side, name)
  local tally = packed and cmsgpack.unpack(packed)
    or { successes = 0, total = 0, first = args.first }
  local has_policy = order.first(tbl, "g" .. args.group) ~= nil
  -- A policy that was deleted has to prove itself again.
  if tally.has_policy and not has_policy then
    tally = { successes = 0, total = 0, first = args.first }
  end
  local before = tally.total
  for _, source in ipairs(args.sources) do
    count(tbl, tally, name .. source[1], source[2], source[3], args.window)
  end
  if tally.total == before then return false end

  local bound = wilson(tally.successes, tally.total, args.z)
  local is_proved = tally.total >= args.least_events and bound > args.threshold
  tally.has_policy = has_policy or is_proved or nil
  put.side(tbl, name, cmsgpack.pack(tally))
  if has_policy or not is_proved then return false end
  for cell, value in pairs(tally.first) do args.save.set[cell] = value end
  args.save.set[args.field] = decimal(bound)
  save(tbl, args.save)
  sketch(tbl, args.sketch)
  return true
end
