-- Intervals, supersession links and identities. For a validity field `f` a row holds the cells
-- f (its start), f#until, f#next and f#previous. The side hash maps an identity to its holder,
-- and the holder lists its identities in the cell #identities.
local call = require("lib.call")
local put = require("lib.put")
local rows = require("lib.rows")

local validity = {}

function validity.member(tbl, key)
  return rows.get(tbl, key) or call.refuse("missing_member", key)
end

-- Ends the record at `at` and links its successor, if any. Returns false if it was closed.
function validity.close(tbl, field, key, at, successor)
  local cells = validity.member(tbl, key)
  local heir = successor and validity.member(tbl, successor)
  if cells[field .. "#until"] then return false end
  if at < (cells[field] or at) then call.refuse("close_before_start", { key, cells[field], at }) end
  cells[field .. "#until"], cells[field .. "#next"] = at, successor
  rows.put(tbl, key, cells)
  if heir then
    heir[field .. "#previous"] = key
    rows.put(tbl, successor, heir)
  end
  return true
end

local function identities(cells)
  return cells["#identities"] and cmsgpack.unpack(cells["#identities"]) or {}
end

-- Makes the record the holder of the identity. Returns the key that held it before, or false.
function validity.take_identity(tbl, field, identity, key)
  local cells, name = validity.member(tbl, key), "i" .. field .. "\0" .. identity
  local held = identities(cells)
  held[name] = true
  cells["#identities"] = cmsgpack.pack(held)
  rows.put(tbl, key, cells)
  return put.side(tbl, name, key)
end

-- Passes the identities that the record holds to `heir`, or frees them if that is nil.
function validity.pass_identities(tbl, cells, key, heir)
  for name in pairs(identities(cells)) do
    if redis.call("HGET", tbl.side, name) == key then put.side(tbl, name, heir) end
  end
end

local OPPOSITE = { next = "#previous", previous = "#next" }

-- Changes the links from the record's neighbours from `old` to `new`. Nil stands for no link.
function validity.repoint(tbl, cells, old, new)
  for name, neighbour_key in pairs(cells) do
    local field, direction = name:match("^([%w_\128-\255]+)#(%a+)$")
    local neighbour = OPPOSITE[direction] and rows.get(tbl, neighbour_key)
    if neighbour and neighbour[field .. OPPOSITE[direction]] == old then
      neighbour[field .. OPPOSITE[direction]] = new
      rows.put(tbl, neighbour_key, neighbour)
    end
  end
end

-- Gives a restored record its links and identities back. If another record took one of its
-- identities meanwhile, that one has superseded it.
function validity.rejoin(tbl, key, cells)
  validity.repoint(tbl, cells, nil, key)
  for name in pairs(identities(cells)) do
    local field, holder = name:match("^i(%Z+)"), redis.call("HGET", tbl.side, name)
    if not holder then
      put.side(tbl, name, key)
    else
      local taken_at = rows.get(tbl, holder)[field] or call.now
      validity.close(tbl, field, key, math.max(taken_at, cells[field] or taken_at), holder)
    end
  end
end

return validity
