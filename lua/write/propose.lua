-- Notes that a record was surfaced unasked. Does nothing if it is not stored.
-- args.key: the record
-- args.label: whose proposal it is
local call = require("lib.engine.call")
local proposals = require("lib.fields.proposals")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if not cells then return end
  proposals.set(cells, args.label, call.now)
  rows.put(tbl, args.key, cells)
end
