-- Creates a table's keys. None is ever empty: a cluster refuses a script during a reshard if
-- only some of its keys exist.
-- args.epoch: random; tells mirrors that this table is not an earlier one of the same name
-- args.ranks: the columns of each rank index to keep
-- args.settings: what the head keeps for its clients, if anything
-- Returns whether it created the table.
-- traits: mending
local put = require("lib.engine.put")

return function(tbl, args)
  if not tbl.absent then return false end
  redis.call("HSET", tbl.rows, "", "")
  redis.call("ZADD", tbl.index, "0", "")
  -- The lowest id, so that imported events can keep theirs.
  if redis.call("EXISTS", tbl.events) == 0 then
    redis.call("XADD", tbl.events, "MAXLEN", "0", "0-1", "", "")
  end
  tbl.head.epoch, tbl.head.ranks, tbl.absent = args.epoch, args.ranks, false
  tbl.head.settings = args.settings
  put.log(tbl, "r", "")
  return true
end
