-- Ends a claim's entry in a bank, if it has one. An evicted one can no longer be restored.
-- args.key: the entry's id
-- args.at: when the claim ends; default now
-- args.start: when it starts. If it ends before it has held, its entry ends by now
-- args.successor: the entry that replaces it, if any
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")
local tombstones = require("lib.engine.tombstones")

return function(tbl, args)
  tombstones.purge(tbl, args.key)
  local cells = rows.get(tbl, args.key)
  if not cells or cells["validity#until"] then return end
  local at = args.at or call.now
  if at <= args.start then at = math.min(at, call.now) end
  cells["validity#until"], cells["validity#next"] = math.max(at, cells.validity), args.successor
  rows.put(tbl, args.key, cells)
end
