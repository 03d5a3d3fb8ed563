-- Moves episodic records to another tier, with all their state.
-- args.moves: for each record its key, its new tier, and its new key if the tier is part of that
-- args.rules: see lib/fields/lifecycle.lua
-- args.recheck: whether each must still meet the rules of promotion
-- Returns "moved", "taken" if another record has the new key, or false, for each.
local events = require("lib.streams.events")
local lifecycle = require("lib.fields.lifecycle")
local rename = require("write.rename")
local rows = require("lib.engine.rows")

local function promote(tbl, args, move)
  local cells, rules, key = rows.get(tbl, move.key), args.rules, move.to or move.key
  if not cells or lifecycle.tier(cells, rules) ~= lifecycle.EPISODIC then return false end
  if args.recheck and not lifecycle.may_promote(cells, rules) then return false end
  if key ~= move.key then
    if rows.get(tbl, key) then return "taken" end
    rename(tbl, move)
    cells = rows.get(tbl, key)
  end
  cells[rules.tier.cell] = move.tier
  rows.put(tbl, key, cells)
  events.about(tbl, key, cells, "update", { cause = "spromoted" })
  return "moved"
end

return function(tbl, args)
  local results = {}
  for i, move in ipairs(args.moves) do results[i] = promote(tbl, args, move) end
  return results
end
