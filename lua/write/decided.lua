-- Notes that a bank's amendments are decided, unless a later write has left more to decide.
-- args.ticket: the ticket in head.unsettled before the bank was read
local put = require("lib.engine.put")

return function(tbl, args)
  local unsettled = tbl.head.unsettled
  if not unsettled or unsettled.ticket ~= args.ticket then return false end
  local head = put.head(tbl)
  head.unsettled, head.decided = nil, args.ticket
end
