-- Every write goes through here, so that a refused call can take it back.
local call = require("lib.call")

local put = {}
local undo = call.undo

local function require_open(tbl)
  if tbl.absent then call.refuse("absent_table") end
end

-- A hash field, or false. A write mostly follows a read of its field, so the last one is kept.
local last_hash, last_name, last_value

function put.read(hash, name)
  if name ~= last_name or hash ~= last_hash then
    last_hash, last_name, last_value = hash, name, redis.call("HGET", hash, name)
  end
  return last_value
end

-- Sets a hash field, or deletes it if `value` is nil. Returns the old value, or false.
function put.field(tbl, hash, name, value)
  local old = put.read(hash, name)
  if old == (value or false) then return old end
  require_open(tbl)
  if value then redis.call("HSET", hash, name, value) else redis.call("HDEL", hash, name) end
  last_value = value or false
  undo[#undo + 1] = old and { "HSET", hash, name, old } or { "HDEL", hash, name }
  return old
end

function put.side(tbl, name, value)
  return put.field(tbl, tbl.side, name, value)
end

function put.add_member(tbl, member)
  require_open(tbl)
  if redis.call("ZADD", tbl.index, "0", member) == 1 then
    undo[#undo + 1] = { "ZREM", tbl.index, member }
  end
end

function put.remove_member(tbl, member)
  if redis.call("ZREM", tbl.index, member) == 1 then
    undo[#undo + 1] = { "ZADD", tbl.index, "0", member }
  end
end

-- Swaps one member for another. Either may be nil.
function put.replace_member(tbl, old, new)
  if old == new then return end
  if old then put.remove_member(tbl, old) end
  if new then put.add_member(tbl, new) end
end

-- Returns the head, which is saved when the call commits.
function put.head(tbl)
  require_open(tbl)
  tbl.changes = tbl.changes or {}
  return tbl.head
end

-- A number above all that this table has given out.
function put.next_serial(tbl)
  local head = put.head(tbl)
  head.serial = head.serial + 1
  return head.serial
end

-- Tells mirrors that a row (kind "r"), a node's edges ("e") or a piece of vectors ("v") changed.
function put.log(tbl, kind, id)
  put.head(tbl)
  local changes = tbl.changes
  changes[#changes + 1] = kind
  changes[#changes + 1] = id
end

return put
