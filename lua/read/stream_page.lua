-- Reads a page of a table's events, newest first, outside any group.
-- args.stream: the public stream whose events to return
-- args.before: the `cursor` of the last page
-- args.count: how many entries to look at
-- Returns {events, cursor = where to go on, or false at the end}.
-- traits: unswept
local event_of = require("lib.streams.event_of")

return function(tbl, args)
  local events, start = {}, args.before and "(" .. args.before or "+"
  if tbl.absent then return { events = events, cursor = false } end
  local page = redis.call("XREVRANGE", tbl.events, start, "-", "COUNT", args.count)
  for _, entry in ipairs(page) do
    local event = event_of(tbl, entry)
    if event.raw or event.stream == args.stream then events[#events + 1] = event end
  end
  return { events = events, cursor = #page == args.count and page[#page][1] }
end
