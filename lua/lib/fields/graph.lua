-- Reads edges. A node's outgoing edges are one msgpack map in the side hash: target -> weight.

local graph = {}

function graph.side_name(field, node)
  return "e" .. field .. "\0" .. node
end

function graph.outgoing(tbl, field, node)
  local packed = redis.call("HGET", tbl.side, graph.side_name(field, node))
  return packed and cmsgpack.unpack(packed) or {}
end

return graph
