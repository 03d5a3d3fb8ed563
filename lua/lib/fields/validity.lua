-- Intervals, supersession links and identities. For a validity field `f` a row holds the cells
-- f (its start), f#until, f#next and f#previous. If it replaced several records, f#previous is the
-- latest and f#merged lists the others. The side hash maps an identity to its holder, and the
-- holder lists its identities in the cell #identities.
local call = require("lib.engine.call")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")

local validity = {}

local function set_in(cell)
  return cell and cmsgpack.unpack(cell) or {}
end

-- Swaps one key for another in a row's f#merged. Either may be nil.
local function swap_merged(cells, field, old, new)
  local merged = set_in(cells[field .. "#merged"])
  if old then merged[old] = nil end
  if new then merged[new] = true end
  cells[field .. "#merged"] = next(merged) and cmsgpack.pack(merged) or nil
end

function validity.member(tbl, key)
  return rows.get(tbl, key) or call.refuse("missing_member", key)
end

-- Ends the record at `at` and links its successor, if any. Returns false if it was closed.
-- With `hastens`, an end that is still to come may move closer.
function validity.close(tbl, field, key, at, successor, hastens)
  local cells = validity.member(tbl, key)
  local heir = successor and validity.member(tbl, successor)
  local ends = cells[field .. "#until"]
  if ends and not (hastens and ends > math.max(at, call.now)) then return false end
  if at < (cells[field] or at) then call.refuse("close_before_start", { key, cells[field], at }) end
  cells[field .. "#until"], cells[field .. "#next"] = at, successor
  rows.put(tbl, key, cells)
  if heir then
    swap_merged(heir, field, nil, heir[field .. "#previous"])
    heir[field .. "#previous"] = key
    rows.put(tbl, successor, heir)
  end
  return true
end

local function identities(cells)
  return set_in(cells["#identities"])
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

local function repoint_earlier(tbl, field, key, old, new)
  local earlier = rows.get(tbl, key)
  if earlier and earlier[field .. "#next"] == old then
    earlier[field .. "#next"] = new
    rows.put(tbl, key, earlier)
  end
end

local function repoint_later(tbl, field, key, old, new)
  local later = rows.get(tbl, key)
  if not later then return end
  if later[field .. "#previous"] == old then
    later[field .. "#previous"] = new
  else
    swap_merged(later, field, old, new)
  end
  rows.put(tbl, key, later)
end

-- Changes the links from the record's neighbours from `old` to `new`. Nil stands for no link.
function validity.repoint(tbl, cells, old, new)
  for name, cell in pairs(cells) do
    local field, link = name:match("^([%w_\128-\255]+)#(%a+)$")
    if link == "next" then
      repoint_later(tbl, field, cell, old, new)
    elseif link == "previous" then
      repoint_earlier(tbl, field, cell, old, new)
    elseif link == "merged" then
      for key in pairs(set_in(cell)) do repoint_earlier(tbl, field, key, old, new) end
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
