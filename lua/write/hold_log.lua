-- For a while, the change log is not trimmed and names changes of state too. An export asks for
-- this once it has missed a change.
-- args.seconds: for how long, by the server's own clock
-- traits: bookkeeping, unlogged, unswept
local call = require("lib.engine.call")
local put = require("lib.engine.put")

return function(tbl, args)
  if not tbl.absent then put.head(tbl).held = call.clock[1] + args.seconds end
end
