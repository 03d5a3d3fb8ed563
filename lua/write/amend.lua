-- States what an entry of a bank amends, in the place of anything that its words would.
-- args.key: the later entry
-- args.targets: the ids of the earlier ones
-- args.supersedes: whether they stop being current
-- args.decision: the kind and the reason, for the log
local amendments = require("lib.bank.amendments")
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local key = args.key
  local cells = rows.require(tbl, key)
  cells["#stated"], cells["#undone"] = 1, nil
  amendments.release(tbl, key, cells)
  for _, id in ipairs(args.targets) do
    if not amendments.is_later(cells, rows.require(tbl, id)) then
      call.refuse("not_earlier", { id, key })
    end
    amendments.link(tbl, key, cells, id, args.supersedes)
  end
  cells["#amendment"] = args.decision
  rows.put(tbl, key, cells)
end
