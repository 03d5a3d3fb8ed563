-- Stages one read of each record that is stored.
-- args.keys: the records
-- args.ttl: seconds after its latest read at which a record's staged reads lapse
-- traits: bookkeeping, unlogged
local staged = require("lib.fields.staged")

return function(tbl, args)
  for _, key in ipairs(args.keys) do
    if redis.call("HEXISTS", tbl.rows, key) == 1 then staged.add(tbl, key, args.ttl) end
  end
end
