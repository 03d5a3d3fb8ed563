-- Deletes the last items of a session.
-- args.slot: the session's slot
-- args.limit: the most items. Large ones make it fewer
-- args.echo: whether to return the items too
-- Returns [key, its `item` cell if echoed] for each, newest first.
local order = require("lib.engine.order")
local pace = require("lib.engine.pace")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local prefix, taken = "k" .. args.slot, {}
  for i, member in ipairs(order.descending(tbl, prefix, args.limit)) do
    local key = member:sub(#prefix + 17)
    if pace.is_spent() then break end
    pace.count(tbl.rows, key)
    taken[i] = { key, args.echo and rows.get(tbl, key).item }
    rows.put(tbl, key, nil)
  end
  return taken
end
