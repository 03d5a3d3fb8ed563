-- Ends a record's validity. Closing twice changes nothing.
-- args.key: the record
-- args.field: the validity field
-- args.at: when it ends; default now
-- args.successor: the record that replaces it, if any
-- args.optional: do nothing if either record is not stored
-- Returns the key if this call closed it.
local call = require("lib.call")
local rows = require("lib.rows")
local validity = require("lib.validity")

return function(tbl, args)
  if args.optional and not (rows.get(tbl, args.key) and rows.get(tbl, args.successor or args.key)) then
    return false
  end
  return validity.close(tbl, args.field, args.key, args.at or call.now, args.successor) and args.key
end
