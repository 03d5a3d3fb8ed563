-- Adds an entry to a bank, unless the bank has it already.
-- args.key: the new entry's id. For a message it is a hash, so that a replay finds it
-- args.cells: the entry. With #slot and #digest it is a fact, which a repeat merges into
-- args.ttl: seconds to live, if it expires
-- args.alias: the id that a message has if it was stored before it had a source id
-- args.grows: whether a stored entry with this id takes the lines of the text that it lacks
-- Returns [the id that holds the text, whether it is new, whether amendments wait to be decided].
-- The id is false if it was forgotten.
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

local function is_known(tbl, key)
  return redis.call("HEXISTS", tbl.rows, key) == 1
    or redis.call("HEXISTS", tbl.side, "t" .. key) == 1
end

local function is_forgotten(tbl, key)
  return redis.call("HEXISTS", tbl.side, "f" .. redis.sha1hex(key)) == 1
end

-- Whether the message is the one under its alias, which then takes its source id.
local function adopts(tbl, alias, cells)
  local early = rows.get(tbl, alias)
  if not early then return is_known(tbl, alias) or is_forgotten(tbl, alias) end
  early.source_id = early.source_id or cells.source_id
  rows.put(tbl, alias, early)
  return early.source_id == cells.source_id
end

local function add_lines(tbl, key, text)
  local cells, held = rows.get(tbl, key), {}
  if not cells then return end
  local lines = { cells.text }
  for line in cells.text:sub(2):gmatch("[^\n]+") do held[line] = true end
  for line in text:sub(2):gmatch("[^\n]+") do
    if not held[line] then lines[#lines + 1] = line end
  end
  cells.text = table.concat(lines, "\n")
  rows.put(tbl, key, cells)
end

local function remember(tbl, args)
  local key, cells = args.key, args.cells
  if args.alias and not is_known(tbl, key) and adopts(tbl, args.alias, cells) then
    key = args.alias
  end
  local dated = cells.at ~= nil
  cells.at = cells.at or call.now
  cells["#expires"] = args.ttl and call.now + args.ttl
  if cells["#slot"] then
    local original_key, original = find_original(tbl, cells, dated)
    if original then
      merge(tbl, original_key, original, cells, dated)
      return { original_key, false }
    end
  elseif is_known(tbl, key) then
    if args.grows then add_lines(tbl, key, cells.text) end
    return { key, false }
  elseif is_forgotten(tbl, key) then
    return { false, false }
  end
  for name, cell in pairs(rows.new(tbl)) do cells[name] = cell end
  -- A writer whose clock runs ahead must not hide its entry, or keep it fresh for longer.
  cells.validity = math.min(cells.at, call.now)
  cells.relevance = cells.validity
  if tbl.head.cued or cells["#cue"] then require("lib.amendments").notice(tbl, cells) end
  timeline.file(tbl, key, cells)
  return { key, true }
end

return function(tbl, args)
  local result = remember(tbl, args)
  tbl.remembered = result[1]
  result[3] = tbl.head.unsettled ~= nil
  return result
end
