-- Reads how a thread ends, and which of some ids the bank has had.
-- args.thread: the thread's field in the side hash
-- args.keys: the ids
-- Returns [the field or false, a letter for each id: "s" stored or evicted, "f" forgotten or "-"].
local forgotten = require("lib.engine.forgotten")

local LETTERS = { tombstone = "s", forgotten = "f", [false] = "-" }

return function(tbl, args)
  local letters = {}
  for i, key in ipairs(args.keys) do
    local is_stored = redis.call("HEXISTS", tbl.rows, key) == 1
    letters[i] = is_stored and "s" or LETTERS[forgotten.fate(tbl, key)]
  end
  return { redis.call("HGET", tbl.side, args.thread), table.concat(letters) }
end
