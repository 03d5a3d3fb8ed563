-- Whether a bank would turn these ids away as stored, evicted or forgotten.
-- args.keys: the ids
-- Returns a boolean for each.
local forgotten = require("lib.engine.forgotten")

return function(tbl, args)
  local known = {}
  for i, key in ipairs(args.keys) do
    known[i] = redis.call("HEXISTS", tbl.rows, key) == 1 or forgotten.fate(tbl, key) ~= false
  end
  return known
end
