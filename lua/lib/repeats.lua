-- Merges a fact into the entry of a bank that it repeats.
local call = require("lib.call")
local order = require("lib.order")
local put = require("lib.put")
local rows = require("lib.rows")
local timeline = require("lib.timeline")

local function merged_tags(ours, theirs)
  if not (ours and theirs) then return ours or theirs end
  local tags, seen = cmsgpack.unpack(ours:sub(2)), {}
  for _, tag in ipairs(tags) do seen[tag] = true end
  for _, tag in ipairs(cmsgpack.unpack(theirs:sub(2))) do
    if not seen[tag] then tags[#tags + 1] = tag end
  end
  table.sort(tags, order.before)
  return "l" .. cmsgpack.pack(tags)
end

local function merge(tbl, key, kept, repeated, dated)
  kept.tags = merged_tags(kept.tags, repeated.tags)
  kept.pinned = kept.pinned or repeated.pinned
  kept.importance = math.max(kept.importance, repeated.importance)
  kept["#expires"] = kept["#expires"] and repeated["#expires"]
    and math.max(kept["#expires"], repeated["#expires"])
  if kept.key and repeated.at > (kept["#repeated"] or kept.at) then
    kept["#repeated"] = repeated.at
  end
  if kept["#amends"] and kept["#cue"] and repeated.at >= (kept["#repeated"] or kept.at)
    and (repeated.at > kept.at or not dated) then
    kept["#repeated"], kept["#restated"] = repeated.at, put.next_serial(tbl)
    require("lib.amendments").notice(tbl, kept)
  end
  for name, cell in pairs(repeated) do
    if name:find("^metadata%.") then kept[name] = kept[name] or cell end
  end
  rows.put(tbl, key, kept)
end

-- The entry that a dated fact with a key repeats: one that has its text and its date or was
-- valid then. Failing that, the next one if it has the text, which then begins earlier.
local function find_dated_original(tbl, cells)
  local slot, at, digest = cells["#slot"], cells.at, cells["#digest"]
  local key, valid = timeline.latest(tbl, slot, at)
  if valid and valid["#digest"] == digest and (valid["validity#until"] or math.huge) > at then
    return key, valid
  end
  local twin = valid
  while twin and twin.at == at do
    if twin["#digest"] == digest and twin["validity#next"] then return key, twin end
    key, twin = timeline.before(tbl, key, twin)
  end
  local next_key, later = timeline.first_after(tbl, slot, at)
  if later and later["#digest"] == digest and (valid and valid["#repeated"] or at) <= at then
    later["#repeated"], later.at = later["#repeated"] or later.at, at
    later.validity = math.min(at, call.now)
    rows.put(tbl, next_key, later)
    timeline.file(tbl, next_key, later)
    return next_key, later
  end
end

local function find_original(tbl, cells, dated)
  if dated and cells.key then return find_dated_original(tbl, cells) end
  local key, last = timeline.latest(tbl, cells["#slot"])
  -- To say an amended rule again, later, is to go back to it.
  if last and last["#amenders"] and not cells.key then
    if dated and cells.at <= last.at then return key, last end
    return nil
  end
  if last and last["#digest"] == cells["#digest"]
    and (last["validity#until"] or math.huge) > call.now then
    return key, last
  end
end

-- Returns the id of that entry, or nil if the fact is new. `dated` is whether its writer gave `at`.
return function(tbl, cells, dated)
  local key, original = find_original(tbl, cells, dated)
  if not original then return nil end
  merge(tbl, key, original, cells, dated)
  return key
end
