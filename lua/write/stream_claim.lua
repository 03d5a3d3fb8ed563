-- Leases events to a consumer: those whose lease has lapsed, then new ones.
-- args.stream: the public stream
-- args.group: the digest of the stream and the group
-- args.limit: the most events
-- args.idle: the seconds after which a lease lapses
-- Returns {leases, trimmed = events that went before the group read them, more = unread ones}.
-- traits: bookkeeping, unlogged, unswept
local call = require("lib.engine.call")
local event_of = require("lib.streams.event_of")
local groups = require("lib.streams.groups")
local put = require("lib.engine.put")

-- Bounds a call that passes over the events of other streams.
local MOST_PASSED = 1000

local function renew(tbl, args, leases)
  for _, id in ipairs(groups.leased_by(tbl, args.group, call.now - args.idle, args.limit)) do
    local lapsed = groups.release(tbl, args.group, id)
    leases[#leases + 1] = groups.lease(tbl, args.group, lapsed.event, lapsed.deliveries + 1)
  end
end

return function(tbl, args)
  local leases, trimmed, passed = {}, 0, 0
  if tbl.absent then return { leases = leases, trimmed = 0, more = false } end
  renew(tbl, args, leases)

  local packed = redis.call("HGET", tbl.side, "qg" .. args.group)
  local cursor, more = packed and cmsgpack.unpack(packed) or { id = "0-0", serial = 0 }, true
  while more and #leases < args.limit and passed < MOST_PASSED do
    local wanted = args.limit - #leases
    local page = redis.call("XRANGE", tbl.events, "(" .. cursor.id, "+", "COUNT", wanted)
    for _, entry in ipairs(page) do
      local event = event_of(tbl, entry)
      if event.serial then trimmed = trimmed + event.serial - cursor.serial - 1 end
      cursor.id, cursor.serial = entry[1], event.serial or cursor.serial
      if event.raw or event.stream == args.stream then
        leases[#leases + 1] = groups.lease(tbl, args.group, event, 1)
      end
    end
    passed, more = passed + #page, #page == wanted
  end
  if passed > 0 then
    put.side(tbl, "qg" .. args.group, cmsgpack.pack(cursor))
    -- Writers trim by this, and could not find the groups in the side hash.
    local head = put.head(tbl)
    head.readers = head.readers or {}
    head.readers[redis.sha1hex(args.group):sub(1, 12)] = cursor.serial
  end
  return { leases = leases, trimmed = trimmed, more = more }
end
