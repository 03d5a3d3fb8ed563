-- Deletes segments of vectors that have lost their head, unless the table has one again.
-- args.keys: the segments, which the call has declared
-- traits: mending

return function(tbl, args)
  for _, key in ipairs(tbl.absent and args.keys or {}) do redis.call("UNLINK", key) end
end
