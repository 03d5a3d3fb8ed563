-- Deletes the last items of a session.
-- args.slot: the session's slot
-- args.limit: the most items
-- args.echo: whether to return the items too
-- Returns [key, its `item` cell if echoed] for each, newest first.
local order = require("lib.order")
local rows = require("lib.rows")

return function(tbl, args)
  local prefix, taken = "k" .. args.slot, {}
  for i, member in ipairs(order.descending(tbl, prefix, args.limit)) do
    local key = member:sub(#prefix + 17)
    taken[i] = { key, args.echo and rows.get(tbl, key).item }
    rows.put(tbl, key, nil)
  end
  return taken
end
