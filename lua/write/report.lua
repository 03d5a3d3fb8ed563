-- Adds an event about a stored record to its model's stream.
-- args.key: the record
-- args.op: what happened
-- args.details: more cells for the event
local events = require("lib.streams.events")
local rows = require("lib.engine.rows")

return function(tbl, args)
  events.about(tbl, args.key, rows.require(tbl, args.key), args.op, args.details)
end
