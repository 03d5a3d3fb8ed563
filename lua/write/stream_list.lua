-- Notes that the registry lists this table under these public streams.
-- args.streams: their names
-- traits: bookkeeping, unlogged, unswept
local put = require("lib.engine.put")

return function(tbl, args)
  for _, stream in ipairs(args.streams) do put.add_fact(tbl, "qn" .. stream) end
end
