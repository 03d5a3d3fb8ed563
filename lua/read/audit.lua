-- Checks one chunk of a table's indexes against its records, even if a sweep would fail.
-- args.stage: from the call before
-- args.position: from the call before
-- Returns what lib/audit.lua does.
-- traits: unswept, mending
local audit = require("lib.audit")

return function(tbl, args)
  return audit(tbl, args.stage, args.position, false)
end
