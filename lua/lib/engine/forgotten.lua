-- What is left of a record that has gone: a tombstone, or the mark of a forgotten entry. Either
-- stops a replayed message from bringing it back.
local put = require("lib.engine.put")

local forgotten = {}

local function mark(key)
  return "f" .. redis.sha1hex(key)
end

-- The mark keeps the entry's place, so that a list that has come as far as it can go on.
function forgotten.note(tbl, key, cells)
  local has_place = type(cells.at) == "number" and cells["#serial"]
  put.side(tbl, mark(key), has_place and struct.pack(">dd", cells.at, cells["#serial"]) or "")
end

-- The time and serial of a forgotten entry, or false.
function forgotten.place(tbl, key)
  local packed = redis.call("HGET", tbl.side, mark(key))
  if not packed or #packed ~= 16 then return false end
  local at, serial = struct.unpack(">dd", packed)
  return { at, serial }
end

function forgotten.has(tbl, key)
  return redis.call("HEXISTS", tbl.side, mark(key)) == 1
end

-- "tombstone", "forgotten" or false.
function forgotten.fate(tbl, key)
  -- A bank that is being filled has mostly nothing beside its head. put.side drops this count.
  tbl.side_length = tbl.side_length or redis.call("HLEN", tbl.side)
  if tbl.side_length <= 1 then return false end
  if redis.call("HEXISTS", tbl.side, "t" .. key) == 1 then return "tombstone" end
  return forgotten.has(tbl, key) and "forgotten"
end

return forgotten
