-- Scales a node's outgoing edges, and drops those that become too weak.
-- args.field: the edge field
-- args.node: the node
-- args.factor: from 0 to 1
-- Returns how many were dropped.
local edges = require("lib.fields.edges")
local graph = require("lib.fields.graph")

local WEAKEST = 0.001

return function(tbl, args)
  local weights, dropped = graph.outgoing(tbl, args.field, args.node), 0
  for target, weight in pairs(weights) do
    weights[target] = weight * args.factor >= WEAKEST and weight * args.factor
    if not weights[target] then dropped = dropped + 1 end
  end
  edges.set(tbl, args.field, args.node, weights)
  return dropped
end
