-- Gives a table a key for its clients' snapshots, unless it has one. See lib/engine/snapshots.lua.
-- args.key: random bytes
-- Returns the table's key, or false if there is no table.
-- traits: bookkeeping, unlogged
local put = require("lib.engine.put")

return function(tbl, args)
  if not (tbl.absent or tbl.head.snapshot_key) then put.head(tbl).snapshot_key = args.key end
  return tbl.head.snapshot_key
end
