-- Confirms or discards a record's staged reads.
-- args.key: the record
-- args.optional: do nothing if it is not stored
-- args.confirm: whether the reads count as accesses
-- Returns how many were staged.
local rows = require("lib.engine.rows")
local staged = require("lib.fields.staged")

return function(tbl, args)
  local cells = rows.require(tbl, args.key, args.optional)
  if not cells then return 0 end
  local count, latest = staged.take(tbl, args.key)
  if args.confirm and count > 0 then
    cells["#accesses"], cells["#accessed"] = (cells["#accesses"] or 0) + count, latest
    rows.put(tbl, args.key, cells)
  end
  return count
end
