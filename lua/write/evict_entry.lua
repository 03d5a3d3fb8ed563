-- Turns one current entry of a bank into a tombstone, as the cap would.
-- args.key: the entry's id
-- args.keep: the most tombstones, if there is a bound
-- Returns false if its validity has ended. History stays, since a chain needs its links.
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")
local tombstones = require("lib.engine.tombstones")

return function(tbl, args)
  local cells = rows.require(tbl, args.key)
  if (cells["validity#until"] or math.huge) <= call.now then return false end
  tombstones.bury(tbl, args.key, cells, "cap", 0, args.keep)
  return true
end
