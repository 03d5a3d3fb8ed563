-- The prose of a bank's mental models, as write/prose.lua stored it.
-- Returns a packed map by name, or false.

return function(tbl)
  return redis.call("HGET", tbl.side, "models")
end
