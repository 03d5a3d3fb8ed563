-- HSCAN for a walk of several calls. Takes its arguments; returns the position and the page.
--
-- A cursor means nothing to another server process, which hashes with another seed. So a position
-- names its process, and after a restart, a failover or a reshard the walk starts again. As with
-- HSCAN itself, a field may come twice, and "0" is the start and the end.

local process

local function this_process()
  if not process then
    local info = redis.pcall("INFO", "server")
    -- For a user who may not ask, an address in the process's memory stands in.
    process = type(info) == "string" and info:match("run_id:(%x+)") or tostring(redis)
  end
  return process
end

return function(key, position, ...)
  local cursor, owner = position:match("^(%d+) (.+)$")
  if not cursor or owner ~= this_process() then cursor = "0" end
  local reply = redis.call("HSCAN", key, cursor, ...)
  return reply[1] == "0" and "0" or reply[1] .. " " .. this_process(), reply[2]
end
