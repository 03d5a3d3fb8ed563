-- Makes a record the holder of an identity, and closes the one that held it.
-- args.key: the new holder
-- args.field: the validity field
-- args.identity: names the fact
-- args.at: when the old holder ends; default now
-- Returns the key that this call closed, if any.
local call = require("lib.engine.call")
local validity = require("lib.fields.validity")

return function(tbl, args)
  local holder = validity.take_identity(tbl, args.field, args.identity, args.key)
  return holder and holder ~= args.key
    and validity.close(tbl, args.field, holder, args.at or call.now, args.key) and holder
end
