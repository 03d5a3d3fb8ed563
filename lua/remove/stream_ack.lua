-- Acknowledges events, which are then not delivered again.
-- args.group: the digest of the stream and the group
-- args.ids: the events
-- args.required: whether to refuse one that is not pending
-- traits: unlogged, unswept
local call = require("lib.engine.call")
local groups = require("lib.streams.groups")

return function(tbl, args)
  for _, id in ipairs(args.ids) do
    if not groups.release(tbl, args.group, id) and args.required then
      call.refuse("not_pending", id)
    end
  end
end
