-- Reads how a thread ends, and which of some ids the bank has had.
-- args.thread: the thread's field in the side hash
-- args.keys: the ids
-- Returns [the field or false, a letter for each id: "s" stored or evicted, "f" forgotten or "-"].
local traces = require("lib.traces")

local LETTERS = { tombstone = "s", forgotten = "f", [false] = "-" }

return function(tbl, args)
  local letters = {}
  for i, key in ipairs(args.keys) do
    letters[i] = redis.call("HEXISTS", tbl.rows, key) == 1 and "s" or LETTERS[traces.of(tbl, key)]
  end
  return { redis.call("HGET", tbl.side, args.thread), table.concat(letters) }
end
