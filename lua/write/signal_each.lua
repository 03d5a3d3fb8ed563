-- Gives one signal to each of several records that is stored.
-- args.keys: the records
-- args.signal: the arguments of write/signal.lua, less the record
local signal = require("write.signal")

return function(tbl, args)
  local each = args.signal
  each.optional = true
  for _, key in ipairs(args.keys) do
    each.key = key
    signal(tbl, each)
  end
end
