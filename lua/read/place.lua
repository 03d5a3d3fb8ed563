-- Where an entry stands in a bank's order, or stood before it was evicted or forgotten.
-- args.key: the entry's id
-- Returns [its time, its serial], or false if nothing is left of it.
local rows = require("lib.rows")
local tombstones = require("lib.tombstones")
local traces = require("lib.traces")

return function(tbl, args)
  local stone = tombstones.get(tbl, args.key)
  local cells = rows.get(tbl, args.key) or (stone and cmsgpack.unpack(stone.row))
  return cells and { cells.at, cells["#serial"] } or traces.place(tbl, args.key)
end
