-- Adds an entry to a bank, unless the bank has it already.
-- args.key: the new entry's id. For a message it is a hash, so that a replay finds it
-- args.cells: the entry. With #slot and #digest it is a fact, which a repeat merges into
-- args.keeps_id: whether other steps count on that id. Else one with a key and a date gets another
-- args.ttl: seconds to live, if it expires
-- args.alias: the id that a message has if it was stored before it had a source id
-- args.repeats: the id of an entry that the fact only tells again, if the client has found one
-- args.grows: whether a stored entry with this id takes the lines of the text that it lacks
-- args.valid_from: when it begins to hold, if that is later than its `at`
-- Returns [the id that holds the text, whether it is new]. The id is false if it was forgotten.
local call = require("lib.engine.call")
local forgotten = require("lib.engine.forgotten")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")
local timeline = require("lib.bank.timeline")

-- Whether the message is the one under its alias, which then takes its source id.
local function adopts(tbl, alias, cells)
  local early = rows.get(tbl, alias)
  if not early then return forgotten.fate(tbl, alias) end
  early.source_id = early.source_id or cells.source_id
  rows.put(tbl, alias, early)
  return early.source_id == cells.source_id
end

local function add_lines(tbl, key, text)
  local cells, held = rows.get(tbl, key), {}
  local lines = { cells.text }
  for line in cells.text:sub(2):gmatch("[^\n]+") do held[line] = true end
  for line in text:sub(2):gmatch("[^\n]+") do
    if not held[line] then lines[#lines + 1] = line end
  end
  cells.text = table.concat(lines, "\n")
  rows.put(tbl, key, cells)
end

-- Returns the id that holds the text, and whether it is new.
local function remember(tbl, args)
  local key, cells, alias = args.key, args.cells, args.alias
  if alias and not put.read(tbl.rows, key) and forgotten.fate(tbl, key) ~= "tombstone"
    and adopts(tbl, alias, cells) then
    key = alias
  end
  if args.repeats and redis.call("HEXISTS", tbl.rows, args.repeats) == 1 then
    return args.repeats, false
  end
  local dated = cells.at ~= nil
  if not dated then cells.at = call.now end
  if args.ttl then cells["#expires"] = call.now + args.ttl end
  if cells["#slot"] then
    local original = require("lib.bank.repeats")(tbl, cells, dated)
    if original then return original, false end
    local dated_id = dated and cells.key and not args.keeps_id and timeline.dated_id(cells)
    if dated_id and not (put.read(tbl.rows, dated_id) or forgotten.fate(tbl, dated_id)) then
      key = dated_id
    end
  elseif put.read(tbl.rows, key) then
    if args.grows then add_lines(tbl, key, cells.text) end
    return key, false
  else
    local trace = forgotten.fate(tbl, key)
    if trace then return trace == "tombstone" and key, false end
  end
  timeline.begin(rows.new(tbl, cells))
  if args.valid_from then cells.validity = math.max(cells.validity, args.valid_from) end
  if cells.key then
    require("lib.bank.timeline").file(tbl, key, cells)
  else
    rows.put(tbl, key, cells)
  end
  return key, true
end

return function(tbl, args)
  local key, is_new = remember(tbl, args)
  tbl.spare = key
  return { key, is_new }
end
