-- The time on a server that does not let scripts call TIME.
--
-- A client reads its clock before its request leaves, and clients' clocks differ. So `now` is never
-- before the last write to the call's tables: else that write would not hold yet, and could not be
-- ended. A last write that is far ahead came from a wrong clock, which must not move the others.

local lent_clock = {}

local MOST_SKEW_SECONDS = 60

-- `lent` is seconds with six decimals. `first` is where the requests start in ARGV.
-- Returns a reply like that to TIME, with `now`, the time to go by.
function lent_clock.read(lent, first, keys_per_table)
  local own, tables = tonumber(lent), 0
  for i = first, #ARGV do
    local _, number = cmsgpack.unpack_limit(ARGV[i], 1, 1)
    tables = math.max(tables, number)
  end
  local now = own
  for at = 0, tables - 1 do
    local packed = redis.call("HGET", KEYS[at * keys_per_table + 2], "head")
    -- The doctor comes here with heads that cannot be read.
    local _, head = pcall(cmsgpack.unpack, packed)
    local latest = type(head) == "table" and tonumber(head.latest)
    if latest and latest > now and latest <= own + MOST_SKEW_SECONDS then now = latest end
  end
  local seconds, microseconds = lent:match("(%d+)%.(%d+)")
  return { seconds, microseconds, now = now }
end

return lent_clock
