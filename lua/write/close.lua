-- Ends a record's validity. Closing twice changes nothing.
-- args.key: the record
-- args.field: the validity field
-- args.at: when it ends; default now
-- args.successor: the record that replaces it, if any
-- args.optional: do nothing if either record is not stored
-- args.hastens: an end that is yet to come moves to `at`, if that is sooner
-- Returns the key if this call closed it.
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")
local validity = require("lib.fields.validity")

return function(tbl, args)
  local key, successor = args.key, args.successor
  if args.optional and not (rows.get(tbl, key) and rows.get(tbl, successor or key)) then
    return false
  end
  return validity.close(tbl, args.field, key, args.at or call.now, successor, args.hastens) and key
end
