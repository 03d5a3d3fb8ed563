-- Merges a fact into the entry of a bank that it repeats.
local call = require("lib.engine.call")
local order = require("lib.engine.order")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")
local sayings = require("lib.bank.sayings")
local timeline = require("lib.bank.timeline")

-- A fact with no date that comes again sooner is a retry, and was not said anew.
local RETRY_SECONDS = 3600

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

-- The entry is found at that time too, and ranks as said then. It also takes it as its `at`, unless
-- that holds its place among a key's values or among amendments.
local function say_again(kept, at)
  local is_free = not (kept.key or kept["#amends"] or kept["#amenders"])
  local leads, start = is_free and at > kept.at, math.min(at, call.now)
  sayings.add(kept, at, leads)
  kept.relevance = math.max(kept.relevance, start)
  if is_free then kept.validity = math.min(kept.validity, start) end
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
  -- Whatever was stored meanwhile may have changed the fact, and then this changes it back.
  local is_overtaken = (kept["#restated"] or kept["#serial"]) < tbl.head.serial
  if is_overtaken and not (kept.key or dated) and repeated.at >= kept.at then
    kept["#repeated"], kept["#restated"] = repeated.at, put.next_serial(tbl)
  end
  if dated or repeated.at >= sayings.latest(kept) + RETRY_SECONDS then
    say_again(kept, repeated.at)
  end
  for name, cell in pairs(repeated) do
    if name:find("^metadata%.") then kept[name] = kept[name] or cell end
  end
  rows.put(tbl, key, kept)
end

-- The entry with the fact's key, date and text. Only those that came before the first with a
-- `timeline.dated_id` have to be read one by one.
local function find_twin(tbl, cells)
  local key = timeline.dated_id(cells)
  local twin = rows.get(tbl, key)
  if twin and timeline.dated_id(twin) == key then return key, twin end
  key, twin = timeline.first_at(tbl, cells["#slot"], cells.at)
  while twin and twin.at == cells.at and timeline.dated_id(twin) ~= key do
    if twin["#digest"] == cells["#digest"] then return key, twin end
    key, twin = timeline.after(tbl, key, twin)
  end
end

-- The entry that a dated fact with a key repeats: one that has its text and its date or was
-- valid then. Failing that, the next one if it has the text, which then begins earlier.
local function find_dated_original(tbl, cells)
  local slot, at, digest = cells["#slot"], cells.at, cells["#digest"]
  local key, valid = timeline.latest(tbl, slot, at)
  if valid and valid["#digest"] == digest and (valid["validity#until"] or math.huge) > at then
    return key, valid
  end
  if valid and valid.at == at then
    local twin_key, twin = find_twin(tbl, cells)
    if twin and twin["validity#next"] then return twin_key, twin end
  end
  local next_key, later = timeline.first_after(tbl, slot, at)
  if later and later["#digest"] == digest and (valid and valid["#repeated"] or at) <= at then
    later["#repeated"] = later["#repeated"] or later.at
    sayings.add(later, at, true)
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
