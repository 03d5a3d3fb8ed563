-- Links between a bank's entries and the later ones that amend them. docs/storage.md has the cells.
--
-- These are the ones that a person stated. Mirrors derive those that follow from an entry's words.
local rows = require("lib.engine.rows")

local amendments = {}

local UNTIL, NEXT = "validity#until", "validity#next"

-- The ids in a cell, less one.
local function ids(cell, without)
  local found = {}
  for id in (cell or ""):gmatch("%S+") do
    if id ~= without then found[#found + 1] = id end
  end
  return found
end

local function joined(list)
  return list[1] and table.concat(list, " ")
end

-- When an amendment was last said, and its place among what was said then.
local function moment(cells)
  return cells["#repeated"] or cells.at, cells["#restated"] or cells["#serial"]
end

function amendments.is_later(amender, target)
  local at, serial = moment(amender)
  return at > target.at or (at == target.at and serial > target["#serial"])
end

local function unlink(target, amender)
  target["#amenders"] = joined(ids(target["#amenders"], amender))
  if target[NEXT] == amender and not target.key then target[UNTIL], target[NEXT] = nil, nil end
end

-- Frees all that the entry amends. The caller stores `cells`.
function amendments.release(tbl, key, cells)
  for _, id in ipairs(ids(cells["#amends"])) do
    local target = rows.get(tbl, id)
    if target then
      unlink(target, key)
      rows.put(tbl, id, target)
    end
  end
  cells["#amends"] = nil
end

-- Ends the target where the amendment begins. A later amendment that had ended it gives way.
local function close(target, key, cells)
  local at = cells.validity >= target.validity and cells.validity or cells["#repeated"]
  at = math.max(at or target.validity, target.validity)
  if not target.key and at < (target[UNTIL] or math.huge) then
    target[UNTIL], target[NEXT] = at, key
  end
end

-- Makes the entry amend one more, which lists its amenders oldest first. The caller stores `cells`.
function amendments.link(tbl, key, cells, id, closes)
  local target = rows.get(tbl, id)
  local amenders = ids(target["#amenders"], key)
  local place = #amenders + 1
  while place > 1 do
    local other = rows.get(tbl, amenders[place - 1])
    if not other or amendments.is_later(cells, other) then break end
    place = place - 1
  end
  table.insert(amenders, place, key)
  target["#amenders"] = joined(amenders)
  if closes then close(target, key, cells) end
  rows.put(tbl, id, target)
  cells["#amends"] = cells["#amends"] and cells["#amends"] .. " " .. id or id
end

local function drop_target(tbl, id, amender, key)
  amender["#amends"] = joined(ids(amender["#amends"], key))
  if not (amender["#amends"] or amender["#undone"]) then amender["#amendment"] = nil end
  rows.put(tbl, id, amender)
end

-- Frees an entry from the amenders that no person stated. The caller stores `cells`.
function amendments.leave(tbl, key, cells)
  for _, id in ipairs(ids(cells["#amenders"])) do
    local amender = rows.get(tbl, id)
    if amender and not amender["#stated"] then
      unlink(cells, id)
      drop_target(tbl, id, amender, key)
    end
  end
end

-- Takes away all traces of an entry that is deleted for good.
function amendments.remove(tbl, key, cells)
  amendments.release(tbl, key, cells)
  for _, id in ipairs(ids(cells["#amenders"])) do
    local amender = rows.get(tbl, id)
    if amender then drop_target(tbl, id, amender, key) end
  end
end

local function is_listed(tbl, id, name, key)
  local other = rows.get(tbl, id)
  if other then return #ids(other[name], key) < #ids(other[name]) end
  return redis.call("HEXISTS", tbl.side, "t" .. id) == 1
end

-- Drops the links of a restored entry that were undone or forgotten while it was away.
function amendments.rejoin(tbl, key, cells)
  for _, id in ipairs(ids(cells["#amenders"])) do
    if not is_listed(tbl, id, "#amends", key) then unlink(cells, id) end
  end
  for _, id in ipairs(ids(cells["#amends"])) do
    if not is_listed(tbl, id, "#amenders", key) then
      cells["#amends"] = joined(ids(cells["#amends"], id))
    end
  end
end

return amendments
