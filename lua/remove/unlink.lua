-- Removes an edge.
-- args.field: the edge field
-- args.source: a node
-- args.target: another node
-- args.symmetric: whether to remove the opposite edge too
local edges = require("lib.fields.edges")

return function(tbl, args)
  edges.set(tbl, args.field, args.source, { [args.target] = false })
  if args.symmetric then edges.set(tbl, args.field, args.target, { [args.source] = false }) end
end
