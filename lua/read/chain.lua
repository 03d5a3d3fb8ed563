-- Follows supersession links from a record, until a loop or a missing record.
-- args.key: where to start
-- args.link: the cell that names the next record
-- args.limit: the most records to return
-- Returns [key, row] for each, the start first.

return function(tbl, args)
  local found, seen, key = {}, {}, args.key
  while key and not seen[key] and #found < args.limit do
    local packed = redis.call("HGET", tbl.rows, key)
    if not packed then break end
    seen[key], found[#found + 1] = true, { key, packed }
    key = cmsgpack.unpack(packed)[args.link]
  end
  return found
end
