-- Where a record stands in its lifecycle.
-- args.key: the record
-- args.rules: see lib/fields/lifecycle.lua
-- Returns {tier, accesses, accessed, importance, promote, forget, refuted}.
local lifecycle = require("lib.fields.lifecycle")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells, rules = rows.require(tbl, args.key), args.rules
  return {
    tier = lifecycle.tier(cells, rules),
    accesses = cells["#accesses"] or 0,
    accessed = cells["#accessed"],
    importance = lifecycle.importance(cells, rules),
    promote = lifecycle.may_promote(cells, rules),
    forget = lifecycle.may_forget(cells, rules),
    refuted = lifecycle.is_refuted(cells, rules) and lifecycle.is_idle(cells, rules),
  }
end
