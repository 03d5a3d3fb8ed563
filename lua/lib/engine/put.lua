-- Every write goes through here, so that a refused call can take it back.
local call = require("lib.engine.call")

local put = {}

local MOST_OWN_WORDS, MOST_OWN_BYTES = 3 * 32, 2 ^ 16

-- In the log, state passes for a piece of vectors in this space, which mirrors do not have.
put.NO_SPACE = "########"

-- Mirrors hold neither the side hash, but for edges, nor the index. So a change there is logged
-- only while an export holds the log. Otherwise it is counted, which tells an export to hold it.
local function note_state(tbl, letter, name)
  local head, changes = tbl.head, tbl.changes or {}
  tbl.changes = changes
  if head.held then
    local last = #changes
    changes[last + 1], changes[last + 2] = "v", put.NO_SPACE .. letter .. name
  else
    head.unlogged = (head.unlogged or 0) + 1
  end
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
  if tbl.absent then call.refuse("absent_table") end
  if value then redis.call("HSET", hash, name, value) else redis.call("HDEL", hash, name) end
  last_value = value or false
  if hash == tbl.side and name:sub(1, 1) ~= "e" then note_state(tbl, "s", name) end
  call.undo = old and { call.undo, "HSET", hash, name, old } or { call.undo, "HDEL", hash, name }
  return old
end

function put.side(tbl, name, value)
  tbl.side_length = nil
  return put.field(tbl, tbl.side, name, value)
end

-- Swaps one member of the index for another. Either may be nil.
function put.replace_member(tbl, old, new)
  if old == new then return end
  if old and redis.call("ZREM", tbl.index, old) == 1 then
    call.undo = { call.undo, "ZADD", tbl.index, "0", old }
  end
  if not new then return end
  if tbl.absent then call.refuse("absent_table") end
  if redis.call("ZADD", tbl.index, "0", new) == 1 then
    call.undo = { call.undo, "ZREM", tbl.index, new }
  end
end

function put.add_member(tbl, member)
  put.replace_member(tbl, nil, member)
end

function put.remove_member(tbl, member)
  put.replace_member(tbl, member, nil)
end

-- The same for a member that follows from no row or field, so that an export must carry it.
function put.add_fact(tbl, member)
  put.replace_member(tbl, nil, member)
  note_state(tbl, "i", member)
end

function put.remove_fact(tbl, member)
  put.replace_member(tbl, member, nil)
  note_state(tbl, "i", member)
end

-- Returns the head, which is saved when the call commits.
function put.head(tbl)
  if tbl.absent then call.refuse("absent_table") end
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
-- `row` is the packed row, or false if it is gone. A few of those go back to the writer.
function put.log(tbl, kind, id, row)
  local changes, own = tbl.changes, tbl.own_changes
  if changes then
    local last = #changes
    changes[last + 1], changes[last + 2] = kind, id
  elseif tbl.absent then
    call.refuse("absent_table")
  else
    tbl.changes = { kind, id }
  end
  if not own then return end
  local last, bytes = #own, (tbl.own_bytes or 0) + (row and #row or 0)
  if row == nil or last == MOST_OWN_WORDS or bytes > MOST_OWN_BYTES then
    tbl.own_changes = false
  else
    own[last + 1], own[last + 2], own[last + 3], tbl.own_bytes = kind, id, row, bytes
  end
end

return put
