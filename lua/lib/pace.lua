-- Bounds what one script of an import reads of the table. The client bounds what it sends, but a
-- short line can make the script rewrite a large record that is there.

local pace = {}

local MOST_BYTES = 2 ^ 19

local bytes = 0

function pace.count(hash, name)
  bytes = bytes + redis.call("HSTRLEN", hash, name)
end

-- Once it is true it stays so, which keeps the lines in their order.
function pace.is_spent()
  return bytes >= MOST_BYTES
end

return pace
