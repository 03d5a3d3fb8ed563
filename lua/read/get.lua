-- Fetches rows by key.
-- args.keys: record keys
-- Returns a row, or false, for each key.

return function(tbl, args)
  local found = {}
  for i, key in ipairs(args.keys) do found[i] = key ~= "" and redis.call("HGET", tbl.rows, key) end
  return found
end
