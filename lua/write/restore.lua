-- Brings a record back from its tombstone, with its state and edges.
-- args.key: the record
-- args.stamp: the decay fields, whose clocks start again
-- Returns the row, or false if there is no tombstone.
local call = require("lib.engine.call")
local edges = require("lib.fields.edges")
local events = require("lib.streams.events")
local followers = require("lib.followers")
local rows = require("lib.engine.rows")
local tombstones = require("lib.engine.tombstones")
local function restore_edges(tbl, key, archived)
  for _, edge in ipairs(archived) do
    local field, source, target, weight, joins_records = unpack(edge)
    if not joins_records or rows.get(tbl, source == key and target or source) then
      edges.set(tbl, field, source, { [target] = weight })
    end
  end
end

return function(tbl, args)
  local buried = tombstones.purge(tbl, args.key)
  if not buried then return false end
  if rows.get(tbl, args.key) then call.refuse("key_taken", args.key) end
  local cells = cmsgpack.unpack(buried.row)
  for _, name in ipairs(args.stamp) do cells[name] = call.now end
  -- Or the lifecycle would find it as idle as before, and bury it again at once.
  cells["#restored"] = call.now
  followers.restore(tbl, args.key, cells)
  restore_edges(tbl, args.key, buried.edges)
  events.about(tbl, args.key, cells, "create", { cause = "srestored" })
  return redis.call("HGET", tbl.rows, args.key)
end
