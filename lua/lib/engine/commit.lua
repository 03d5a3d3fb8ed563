-- Ends a call's writes to a table. Streams cannot be taken back, so they are written last.
--
-- An entry of the log holds kinds and ids of changes. Its own id is the count of all changes so
-- far, then the server's time to the microsecond. So a table that is restored from a snapshot does
-- not give an id again, whatever its clock does, and no mirror takes one past for another.

local KEPT_CHANGES, TRIM_EVERY = 4096, 64
local ENTRY_WORDS = 2 * 32

-- `clock` is the reply to TIME, or that of lent_clock.lua.
return function(tbl, clock)
  if tbl.on_commit then tbl.on_commit(tbl) end
  local head, changes = tbl.head, tbl.changes
  local before = head.cursor and head.cursor:match("%d+") + 0 or 0
  local count, words = before, #changes
  for first = 1, words, ENTRY_WORDS do
    local last = first + ENTRY_WORDS - 1
    if last > words then last = words end
    count = before + last / 2
    head.cursor = count .. "-" .. clock[1] .. clock[2]
    local reply = redis.pcall("XADD", tbl.log, head.cursor, unpack(changes, first, last))
    if reply ~= head.cursor then
      if not reply.err:find("equal or smaller", 1, true) then error(reply) end
      -- The log has outlived its head. Without their place in it, mirrors reload.
      redis.call("UNLINK", tbl.log)
      redis.call("XADD", tbl.log, head.cursor, unpack(changes, first, last))
    end
  end
  head.latest = clock.now
  -- See write/hold_log.lua.
  if head.held and head.held < clock[1] + 0 then head.held = nil end
  if not head.held and count > KEPT_CHANGES and count - count % TRIM_EVERY > before then
    redis.call("XTRIM", tbl.log, "MINID", "~", count - KEPT_CHANGES .. "-0")
  end
  redis.call("HSET", tbl.side, "head", cmsgpack.pack(head))
end
