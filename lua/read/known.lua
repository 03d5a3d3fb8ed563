-- Whether a bank would turn these ids away as stored, evicted or forgotten.
-- args.keys: the ids
-- Returns a boolean for each.

return function(tbl, args)
  local known = {}
  for i, key in ipairs(args.keys) do
    known[i] = redis.call("HEXISTS", tbl.rows, key) == 1
      or redis.call("HEXISTS", tbl.side, "t" .. key) == 1
      or redis.call("HEXISTS", tbl.side, "f" .. redis.sha1hex(key)) == 1
  end
  return known
end
