-- Reads the last items of a session, newest first.
-- args.slot: the session's slot
-- args.limit: the most items
-- args.before: where the last page ended, if this is not the first
-- Returns [the `item` cell of each row, where the page ended or false if there is no more].
local order = require("lib.engine.order")
local rows = require("lib.engine.rows")

local PAGE_BYTES = 4 * 2 ^ 20

return function(tbl, args)
  local prefix, items, size = "k" .. args.slot, {}, 0
  local members = order.descending(tbl, prefix, args.limit, args.before)
  for i, member in ipairs(members) do
    items[i] = rows.get(tbl, member:sub(#prefix + 17)).item
    size = size + #items[i]
    if i == args.limit or size > PAGE_BYTES then return { items, member } end
  end
  return { items, false }
end
