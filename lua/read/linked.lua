-- A node's outgoing edges.
-- args.field: the edge field
-- args.node: the node
-- Returns target -> weight.
local graph = require("lib.fields.graph")

return function(tbl, args)
  return graph.outgoing(tbl, args.field, args.node)
end
