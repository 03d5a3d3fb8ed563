-- Whether a bank would turn these ids away as stored, evicted or forgotten.
-- args.keys: the ids
-- Returns a boolean for each.
local traces = require("lib.traces")

return function(tbl, args)
  local known = {}
  for i, key in ipairs(args.keys) do
    known[i] = redis.call("HEXISTS", tbl.rows, key) == 1 or traces.of(tbl, key) ~= false
  end
  return known
end
