-- Makes sure that a field's vectors are those of one embedder, or refuses.
-- args.field: names the space
-- args.embedder: the embedder's name
-- args.sources: the cells that are embedded: the text, then any speaker
-- args.id: random; names the space if it is new
-- args.replace: whether to delete the vectors that are there. That cannot be taken back, so it
--   has a call of its own
-- args.opens: whether to create the table if it is absent. Otherwise that does nothing
-- Returns {listing = whether older rows are still being looked through, waiting = how many rows
-- are known to lack vectors}.
local call = require("lib.engine.call")
local next_page = require("lib.engine.next_page")
local order = require("lib.engine.order")
local put = require("lib.engine.put")
local segments = require("lib.engine.segments")
local vectors = require("lib.engine.vectors")

local SCAN_PAGE = 256

local function is_same(space, args)
  return space.embedder == args.embedder and space.sources[1] == args.sources[1]
end

local function start(tbl, args, old)
  local head = put.head(tbl)
  local space = {
    field = args.field, id = args.id, embedder = args.embedder, sources = args.sources,
    segments = {}, pieces = 0, whole = 0, serial = 0, scan = "0",
  }
  for number, key in ipairs(old and segments.keys(tbl, old) or {}) do
    if old.pieces > 0 then
      redis.call("UNLINK", key)
      redis.call("HSET", key, "", "")
    end
    space.segments[number] = 0
  end
  head.spaces = head.spaces or {}
  head.spaces[args.field] = space
  put.log(tbl, "v", "")
  return space
end

-- Lists one page of the rows that were there before the space.
local function list_waiting(tbl, space)
  local position, found = next_page(tbl.rows, space.scan, SCAN_PAGE)
  for i = 1, #found, 2 do
    local cells = found[i] ~= "" and cmsgpack.unpack(found[i + 1])
    put.replace_member(tbl, nil, vectors.waiting_member(space, found[i], cells))
  end
  put.head(tbl)
  space.scan = position ~= "0" and position or nil
end

return function(tbl, args)
  if tbl.absent and not args.opens then return { listing = false, waiting = 0 } end
  local space = tbl.head.spaces and tbl.head.spaces[args.field]
  if args.replace or not (space and is_same(space, args)) then
    if space and space.pieces > 0 and not args.replace then
      call.refuse("other_embedder", { space.embedder, args.embedder })
    end
    space = start(tbl, args, space)
  end
  if space.scan then list_waiting(tbl, space) end
  return { listing = space.scan ~= nil, waiting = order.count(tbl, vectors.waiting_prefix(space)) }
end
