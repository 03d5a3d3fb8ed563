-- Counts records without reading them.
local order = require("lib.engine.order")
local ranks = require("lib.engine.ranks")

local census = {}

-- The rows hash keeps one empty field, so that the key always exists.
function census.stored(tbl)
  return math.max(redis.call("HLEN", tbl.rows) - 1, 0)
end

-- The index range of the records that closed at or before `as_of`.
function census.closed_range(tbl, columns, as_of)
  return order.up_to("c" .. ranks.id(tbl, columns), as_of)
end

function census.closed(tbl, columns, as_of)
  return redis.call("ZLEXCOUNT", tbl.index, census.closed_range(tbl, columns, as_of))
end

return census
