-- Fetches rows by key.
-- args.keys: record keys
-- args.may_stop: whether large rows may end the list early
-- Returns a row, or false, for each key.

local MOST_BYTES = 2 ^ 22

return function(tbl, args)
  local found, bytes = {}, 0
  for i, key in ipairs(args.keys) do
    local row = key ~= "" and redis.call("HGET", tbl.rows, key)
    found[i], bytes = row, bytes + (row and #row or 0)
    if args.may_stop and bytes >= MOST_BYTES then break end
  end
  return found
end
