-- What a small write changed, so that the writer's own mirror need not ask for it.
local put = require("lib.put")

local MOST_ROWS, MOST_BYTES = 32, 2 ^ 16

-- Returns [the log entry before the write, its last entry, changes as read/sync.lua sends them],
-- or nil if the write was large or changed more than rows.
return function(tbl, before)
  local logged, changes, bytes = tbl.changes, {}, 0
  if #logged > 2 * MOST_ROWS or tbl.head.spaces or not before then return nil end
  for i = 1, #logged, 2 do
    if logged[i] ~= "r" then return nil end
    local row, last = put.read(tbl.rows, logged[i + 1]), #changes
    bytes = bytes + (row and #row or 0)
    if bytes > MOST_BYTES then return nil end
    changes[last + 1], changes[last + 2], changes[last + 3] = "r", logged[i + 1], row
  end
  return { before, tbl.head.cursor, cmsgpack.pack(changes) }
end
