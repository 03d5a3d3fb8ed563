-- Bounds the bytes that one script reads, since a count of records bounds nothing: each may have
-- megabytes, and all other clients wait while a script runs.

local pace = {}

local MOST_BYTES = 2 ^ 20

local bytes = 0

-- Call for a field that is about to be read.
function pace.count(hash, name)
  bytes = bytes + redis.call("HSTRLEN", hash, name)
end

-- Once it is true it stays so, which keeps the steps that are put off in their order.
function pace.is_spent()
  return bytes >= MOST_BYTES
end

return pace
