-- Undoes what an entry of a bank amends, for good. Its reason stays in the log.
-- args.key: the later entry
-- args.decision: the kind and the reason
local amendments = require("lib.bank.amendments")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.require(tbl, args.key)
  amendments.release(tbl, args.key, cells)
  cells["#undone"], cells["#amendment"] = 1, args.decision
  rows.put(tbl, args.key, cells)
end
