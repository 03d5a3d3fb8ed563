-- Counts a table's records.
-- args.columns: if given, also count those that this rank index shows as closed by now
-- Returns {open = whether the table exists, stored, closed, tombstones}.
local call = require("lib.call")
local census = require("lib.census")
local order = require("lib.order")

return function(tbl, args)
  return {
    open = not tbl.absent,
    stored = census.stored(tbl),
    closed = args.columns and census.closed(tbl, args.columns, call.now) or 0,
    tombstones = order.count(tbl, "t"),
  }
end
