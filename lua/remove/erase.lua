-- Deletes all of a table's keys. This cannot be taken back, so it shares a call only with
-- other erasures, after a read of each table has shown that none refuses.
-- Returns how many records it held.
local census = require("lib.engine.census")
local segments = require("lib.engine.segments")

return function(tbl)
  local count = census.stored(tbl)
  for _, space in pairs(tbl.head.spaces or {}) do
    for _, key in ipairs(segments.keys(tbl, space)) do redis.call("UNLINK", key) end
  end
  redis.call("UNLINK", tbl.rows, tbl.side, tbl.index, tbl.log, tbl.events)
  return count
end
