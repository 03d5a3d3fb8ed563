-- Refuses a table that has lost keys, or may have. Its answers would be wrong without a sign.
local call = require("lib.engine.call")

-- The server's policy, if that has thrown away keys such as ours. INFO may be forbidden.
local function evicting_policy()
  local stats = redis.pcall("INFO", "stats")
  if type(stats) ~= "string" or not stats:find("\nevicted_keys:[1-9]") then return nil end
  return redis.call("INFO", "memory"):match("\nmaxmemory_policy:(allkeys[%w-]*)")
end

-- Call when not all of the table's rows, head and index are there.
return function(tbl)
  if not tbl.absent then
    call.refuse("missing_key", redis.call("EXISTS", tbl.rows) == 0 and tbl.rows or tbl.index)
  end
  if redis.call("EXISTS", tbl.rows, tbl.side, tbl.index, tbl.log) > 0 then
    call.refuse("missing_key", tbl.side)
  end
  local policy = not tbl.is_scratch and evicting_policy()
  if policy then call.refuse("evicting", policy) end
end
