-- Adds an event to a public stream.
-- args.stream: its name
-- args.keep: about how many events the table keeps; all if absent
-- args.cells: the event
-- args.stamp: a cell to set to now, unless the event has it
local call = require("lib.engine.call")
local events = require("lib.streams.events")

return function(tbl, args)
  args.cells[args.stamp] = args.cells[args.stamp] or call.now
  events.add(tbl, args.stream, args.keep, args.cells)
end
