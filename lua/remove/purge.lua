-- Deletes a tombstone for good.
-- args.key: the record
-- Returns whether it had one.
local tombstones = require("lib.engine.tombstones")

return function(tbl, args)
  return tombstones.purge(tbl, args.key) ~= nil
end
