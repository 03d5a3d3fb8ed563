-- Checks one chunk of a table's indexes against its records, and mends what is derived.
-- args.stage: from the call before
-- args.position: from the call before
-- Returns what lib/doctor.lua does.
-- traits: unswept, mending
local doctor = require("lib.doctor")

return function(tbl, args)
  return doctor(tbl, args.stage, args.position, true)
end
