-- Lists the closed records, one page a call, so that a scan can leave them out.
-- args.columns: those of a rank index
-- args.as_of: the time by which they have closed; default now
-- args.most: list none if there are more than this
-- args.position: where the page begins; absent for the first
-- Returns {keys, position}. The last page has no position.
local call = require("lib.engine.call")
local census = require("lib.engine.census")
local ranks = require("lib.engine.ranks")

local PAGE = 2000

return function(tbl, args)
  local first, last = census.closed_range(tbl, args.columns, args.as_of or call.now)
  if args.position then
    first = "(" .. args.position
  elseif redis.call("ZLEXCOUNT", tbl.index, first, last) > args.most then
    return { keys = {} }
  end
  local page = redis.call("ZRANGEBYLEX", tbl.index, first, last, "LIMIT", "0", PAGE)
  local position = page[PAGE]
  for i = 1, #page do page[i] = page[i]:sub(ranks.ENDING_KEY_START) end
  return { keys = page, position = position }
end
