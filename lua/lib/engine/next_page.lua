-- HSCAN for a walk of several calls. Returns the position and the page.
--
-- A cursor means nothing to another server process, which hashes with another seed. So a position
-- names its process, and after a restart, a failover or a reshard the walk starts again. As with
-- HSCAN itself, a field may come twice, and "0" is the start and the end.

local MOST_BYTES, SMALL_BYTES, LONGEST_STRIDE = 2 ^ 20, 2 ^ 17, 64

local process

local function this_process()
  if not process then
    local info = redis.pcall("INFO", "server")
    -- For a user who may not ask, an address in the process's memory stands in.
    process = type(info) == "string" and info:match("run_id:(%x+)") or tostring(redis)
  end
  return process
end

-- A page's size is known only once it has been read, so the stride grows while values are small.
local stride = 1

-- Passes about `count` fields, or fewer if they are large. The other arguments go to HSCAN.
return function(key, position, count, ...)
  local cursor, owner = position:match("^(%d+) (.+)$")
  if not cursor or owner ~= this_process() then cursor = "0" end
  local page, bytes = nil, 0
  repeat
    local asked, before = math.min(stride, count), bytes
    local reply = redis.call("HSCAN", key, cursor, "COUNT", asked, ...)
    local found = reply[2]
    for i = 2, #found, 2 do bytes = bytes + #found[i] end
    if page then
      local last = #page
      for i = 1, #found do page[last + i] = found[i] end
    end
    cursor, count, page = reply[1], count - asked, page or found
    stride = bytes - before < SMALL_BYTES and math.min(2 * stride, LONGEST_STRIDE) or 1
  until cursor == "0" or count <= 0 or bytes >= MOST_BYTES
  return cursor == "0" and "0" or cursor .. " " .. this_process(), page
end
