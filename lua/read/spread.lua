-- Spreads activation over edges, keeping each node's best path. Its twin is rust/core/src/graph.rs.
-- args.field: the edge field
-- args.seeds: the nodes that start at 1
-- args.depth: the most hops
-- args.decay: the factor on each hop
-- args.threshold: paths below it end
-- Returns {reached = node -> activation, without the seeds}, or false if the graph is
-- too dense to walk in one call.
local graph = require("lib.fields.graph")

local MOST_EDGES_READ = 100000

return function(tbl, args)
  local best, frontier, read = {}, {}, 0
  for _, seed in ipairs(args.seeds) do best[seed], frontier[seed] = 1, 1 end
  for _ = 1, args.depth do
    local improved = {}
    for node, activation in pairs(frontier) do
      for target, weight in pairs(graph.outgoing(tbl, args.field, node)) do
        local passed = activation * args.decay * weight
        if passed >= args.threshold and passed > (best[target] or -1) then
          best[target], improved[target] = passed, passed
        end
        read = read + 1
      end
      if read > MOST_EDGES_READ then return false end
    end
    frontier = improved
    if not next(frontier) then break end
  end
  for _, seed in ipairs(args.seeds) do best[seed] = nil end
  return { reached = best }
end
