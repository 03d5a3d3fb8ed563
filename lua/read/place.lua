-- Where an entry stands in a bank's order, or stood before it was evicted or forgotten.
-- args.key: the entry's id
-- Returns [its time, its serial], or false if nothing is left of it.
local forgotten = require("lib.engine.forgotten")
local rows = require("lib.engine.rows")
local tombstones = require("lib.engine.tombstones")

return function(tbl, args)
  local buried = tombstones.get(tbl, args.key)
  local cells = rows.get(tbl, args.key) or (buried and cmsgpack.unpack(buried.row))
  return cells and { cells.at, cells["#serial"] } or forgotten.place(tbl, args.key)
end
