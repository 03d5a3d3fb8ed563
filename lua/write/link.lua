-- Adds an edge, or strengthens one.
-- args.field: the edge field
-- args.source: a node
-- args.target: another node
-- args.symmetric: whether to do the same from the target to the source
-- args.weight: the weight of an edge that is absent; one that is present stays
-- args.delta: instead of that, what to add to the weight
-- args.most_weight: the top weight
-- args.max_edges: the most edges out of one node
-- Returns the weight from source to target.
local edges = require("lib.fields.edges")
local events = require("lib.streams.events")
local graph = require("lib.fields.graph")
local rows = require("lib.engine.rows")

local function link(tbl, args, source, target)
  local old = graph.outgoing(tbl, args.field, source)[target]
  if old and not args.delta then return old end
  local weight = args.weight or math.min((old or 0) + args.delta, args.most_weight)
  edges.set_bounded(tbl, args.field, source, target, weight, args.max_edges)
  return weight
end

return function(tbl, args)
  if args.delta and tbl.stream then
    events.about(tbl, args.source, rows.get(tbl, args.source) or {}, "strengthen",
      { source_pk = "s" .. args.source, target_pk = "s" .. args.target, delta = args.delta })
  end
  if args.symmetric then link(tbl, args, args.target, args.source) end
  return link(tbl, args, args.source, args.target)
end
