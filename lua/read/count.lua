-- Counts a table's records.
-- args.columns: if given, also count those that this rank index shows as closed by now
-- args.all_keys: whether to refuse a call that has not declared every key of the table
-- Returns {open = whether the table exists, stored, closed, tombstones, spaces, has_swaps}.
local call = require("lib.engine.call")
local census = require("lib.engine.census")
local order = require("lib.engine.order")
local segments = require("lib.engine.segments")

return function(tbl, args)
  for _, space in pairs(args.all_keys and tbl.head.spaces or {}) do segments.keys(tbl, space) end
  return {
    spaces = tbl.head.spaces,
    has_swaps = tbl.head.swaps or false,
    open = not tbl.absent,
    stored = census.stored(tbl),
    closed = args.columns and census.closed(tbl, args.columns, call.now) or 0,
    tombstones = order.count(tbl, "t"),
  }
end
