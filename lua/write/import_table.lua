-- Makes a table ready for the lines of an export.
-- args.epoch: the exported table's. If it is this table's too, the export is of its own past
-- args.serial: the highest serial in the export
-- args.events: how many events the exported table has had
-- args.spaces: {field, id, embedder, sources, dimensions} for each space of vectors
-- args.more: other names of the head, which a table takes from its own past if it lacks them
-- Returns {is_own, offset = what to add to the export's serials, spaces = the fields whose
-- vectors fit this table's}.
local census = require("lib.engine.census")
local put = require("lib.engine.put")

-- Another table's records come after those that are here. The head remembers by how much, so
-- an import that was cut short keeps their order when it is run again.
local function offset_of(head, epoch)
  if epoch == head.epoch then return 0 end
  local name = redis.sha1hex(epoch):sub(1, 16)
  head.merged = head.merged or {}
  head.merged[name] = head.merged[name] or head.serial
  return head.merged[name]
end

local function adopt(tbl, space)
  local head = tbl.head
  head.spaces = head.spaces or {}
  local ours = head.spaces[space.field]
  if ours then
    if ours.embedder ~= space.embedder or ours.sources[1] ~= space.sources[1] then return false end
    if ours.pieces == 0 and ours.dimensions ~= space.dimensions then
      ours.dimensions = space.dimensions
      put.log(tbl, "v", "")
    end
    return ours.dimensions == space.dimensions
  end
  space.segments, space.pieces, space.whole, space.serial = {}, 0, 0, 0
  space.scan = census.stored(tbl) > 0 and "0" or nil
  head.spaces[space.field] = space
  put.log(tbl, "v", "")
  return true
end

return function(tbl, args)
  local head, spaces = put.head(tbl), {}
  local is_own, offset = args.epoch == head.epoch, offset_of(head, args.epoch)
  -- A table that has never held a record becomes the exported one. Any other keeps its own ways.
  if head.serial == 0 then head.settings = args.more.settings end
  head.serial = math.max(head.serial, offset + args.serial)
  if is_own and args.events > (head.events or 0) then head.events = args.events end
  for name, value in pairs(args.more) do
    if is_own and head[name] == nil and name ~= "settings" then head[name] = value end
  end
  for _, space in ipairs(args.spaces) do
    if adopt(tbl, space) then spaces[#spaces + 1] = space.field end
  end
  return { is_own = is_own, offset = offset, spaces = spaces }
end
