-- Brings a record back from its tombstone, with its state and edges.
-- args.key: the record
-- args.stamp: the decay fields, whose clocks start again
-- Returns the row, or false if there is no tombstone.
local call = require("lib.call")
local edges = require("lib.edges")
local events = require("lib.events")
local rows = require("lib.rows")
local timeline = require("lib.timeline")
local tombstones = require("lib.tombstones")
local validity = require("lib.validity")

local function restore_edges(tbl, key, archived)
  for _, edge in ipairs(archived) do
    local field, source, target, weight, joins_records = unpack(edge)
    if not joins_records or rows.get(tbl, source == key and target or source) then
      edges.set(tbl, field, source, { [target] = weight })
    end
  end
end

return function(tbl, args)
  local stone = tombstones.purge(tbl, args.key)
  if not stone then return false end
  if rows.get(tbl, args.key) then call.refuse("key_taken", args.key) end
  local cells = cmsgpack.unpack(stone.row)
  for _, name in ipairs(args.stamp) do cells[name] = call.now end
  -- Or the lifecycle would find it as idle as before, and bury it again at once.
  cells["#restored"] = call.now
  if cells["#amends"] or cells["#amenders"] then
    require("lib.amendments").rejoin(tbl, args.key, cells)
  end
  timeline.file(tbl, args.key, cells)
  if not cells["#slot"] then validity.rejoin(tbl, args.key, cells) end
  restore_edges(tbl, args.key, stone.edges)
  events.about(tbl, args.key, cells, "create", { cause = "srestored" })
  return redis.call("HGET", tbl.rows, args.key)
end
