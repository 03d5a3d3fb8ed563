-- Replaces a row's value, unless another client has changed it since it was read.
-- args.key: the row
-- args.old: the value that was read; absent if there was no row
-- args.new: the value to store
-- Returns whether it did.
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if (cells and cells.value) ~= args.old then return false end
  cells = cells or rows.new(tbl, {})
  cells.value = args.new
  rows.put(tbl, args.key, cells)
  return true
end
