-- Changes edges. The index holds "b" field target source for each, so that a node can be
-- removed from the lists that point to it.
local graph = require("lib.fields.graph")
local order = require("lib.engine.order")
local put = require("lib.engine.put")

local edges = {}

local function incoming_prefix(field, target)
  return "b" .. field .. "\0" .. struct.pack(">I2", #target) .. target
end

-- Applies `weights` (target -> weight, or false to remove) to a node's outgoing edges.
function edges.set(tbl, field, source, weights)
  if not next(weights) then return end
  local outgoing = graph.outgoing(tbl, field, source)
  for target, weight in pairs(weights) do
    if weight and not outgoing[target] then
      put.add_member(tbl, incoming_prefix(field, target) .. source)
    elseif outgoing[target] and not weight then
      put.remove_member(tbl, incoming_prefix(field, target) .. source)
    end
    outgoing[target] = weight or nil
  end
  local name = graph.side_name(field, source)
  local packed = next(outgoing) and cmsgpack.pack(outgoing) or nil
  if put.side(tbl, name, packed) ~= (packed or false) then
    tbl.head.graphs[field] = true
    put.log(tbl, "e", name)
  end
end

-- Sets one edge, then drops the weakest past `max_edges`, the smaller key first.
function edges.set_bounded(tbl, field, source, target, weight, max_edges)
  local outgoing, targets, changes = graph.outgoing(tbl, field, source), {}, { [target] = weight }
  outgoing[target] = weight
  for node in pairs(outgoing) do targets[#targets + 1] = node end
  if #targets > max_edges then
    table.sort(targets, function(a, b)
      if outgoing[a] ~= outgoing[b] then return outgoing[a] < outgoing[b] end
      return order.before(a, b)
    end)
    for i = 1, #targets - max_edges do changes[targets[i]] = false end
  end
  edges.set(tbl, field, source, changes)
end

-- Removes every edge from or to the node. Returns them as [field, source, target, weight].
function edges.detach(tbl, node)
  local removed = {}
  for field in pairs(tbl.head.graphs) do
    local cuts = {}
    for target, weight in pairs(graph.outgoing(tbl, field, node)) do
      removed[#removed + 1], cuts[target] = { field, node, target, weight }, false
    end
    edges.set(tbl, field, node, cuts)
    local prefix = incoming_prefix(field, node)
    for _, member in ipairs(order.ascending(tbl, prefix, "-1")) do
      local source = member:sub(#prefix + 1)
      removed[#removed + 1] = { field, source, node, graph.outgoing(tbl, field, source)[node] }
      edges.set(tbl, field, source, { [node] = false })
    end
  end
  return removed
end

return edges
