-- Counts and lists records without reading them.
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

-- The keys of up to `limit` records that have not closed by `as_of`, and their members of the
-- index. Those that end later come first, then those that never do. `after` is the last member.
function census.unclosed(tbl, columns, as_of, limit, after)
  local id, keys = ranks.id(tbl, columns), {}
  if not after or after:sub(1, 1) == "c" then
    local _, closed_end = order.up_to("c" .. id, as_of)
    local ending = order.ascending(tbl, "c" .. id, limit, after or closed_end:sub(2))
    for i = 1, #ending do keys[i] = ending[i]:sub(ranks.ENDING_KEY_START) end
    if keys[1] then return keys, ending end
    after = nil
  end
  local open = order.ascending(tbl, "r" .. id .. string.char(ranks.OPEN), limit, after)
  for i = 1, #open do keys[i] = open[i]:sub(ranks.KEY_START, -ranks.INPUTS_BYTES - 2) end
  return keys, open
end

return census
