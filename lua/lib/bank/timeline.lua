-- The entries of a bank that share a slot: a key, or for entries without one, a text.
-- Under a key, each entry is valid until the next one in order of `at` begins.
local call = require("lib.engine.call")
local order = require("lib.engine.order")
local rows = require("lib.engine.rows")
local slots = require("lib.bank.slots")

local timeline = {}

local UNTIL, NEXT = "validity#until", "validity#next"

-- Starts an entry's validity and its decay when it was said. A writer whose clock runs ahead must
-- not hide its entry, or keep it fresh for longer.
function timeline.begin(cells)
  local start = cells.at < call.now and cells.at or call.now
  cells.validity, cells.relevance = start, start
end

local function entry_of(tbl, prefix, member)
  if not member then return nil end
  local key = member:sub(#prefix + 17)
  return key, rows.get(tbl, key)
end

local function neighbour(tbl, key, cells, read_page)
  local prefix = "k" .. cells["#slot"]
  return entry_of(tbl, prefix, read_page(tbl, prefix, "1", slots.member(key, cells))[1])
end

-- The id and cells of the slot's last entry. With `at`, the last that was said by then.
function timeline.latest(tbl, slot, at)
  local prefix = "k" .. slot
  local after = at and prefix .. order.number(at) .. order.LAST
  return entry_of(tbl, prefix, order.descending(tbl, prefix, "1", after)[1])
end

function timeline.first_after(tbl, slot, at)
  local prefix = "k" .. slot
  local after = prefix .. order.number(at) .. order.LAST
  return entry_of(tbl, prefix, order.ascending(tbl, prefix, "1", after)[1])
end

function timeline.first_at(tbl, slot, at)
  local prefix = "k" .. slot
  return entry_of(tbl, prefix, order.first(tbl, prefix .. order.number(at)))
end

-- The id for an entry with a key and a date, by which a repeat finds it among that date's values.
function timeline.dated_id(cells)
  local identity = (cells["#slot"] or "") .. order.number(cells.at) .. (cells["#digest"] or "")
  return redis.sha1hex(identity):sub(1, 20)
end

function timeline.after(tbl, key, cells)
  return neighbour(tbl, key, cells, order.ascending)
end

function timeline.before(tbl, key, cells)
  return neighbour(tbl, key, cells, order.descending)
end

-- Ends an entry where its successor begins, unless it was retracted before that.
local function supersede(cells, successor_key, successor)
  local at = math.max(successor.validity, cells.validity)
  if at <= (cells[UNTIL] or at) then cells[UNTIL], cells[NEXT] = at, successor_key end
end

-- A repeat of a current text stores no entry, only the time of the latest. If another value
-- then turns up between the two sayings, the repeat was a change back, and gets its entry.
local function split_repeat(tbl, key, cells, changed_at)
  local at = cells["#repeated"]
  cells["#repeated"] = nil
  -- A repeat that was replaced at the same instant never held, and must not come last.
  local _, later = neighbour(tbl, key, cells, order.ascending)
  if later and later.at <= at then return end
  local again = {}
  for name, cell in pairs(cells) do again[name] = cell end
  rows.new(tbl, again).at = at
  timeline.begin(again)
  require("lib.bank.sayings").narrow(again, changed_at, math.huge)
  require("lib.bank.sayings").narrow(cells, -math.huge, changed_at)
  cells.relevance = math.min(cells.relevance, require("lib.bank.sayings").latest(cells))
  again[UNTIL] = again[UNTIL] and math.max(again[UNTIL], again.validity)
  rows.put(tbl, redis.sha1hex(key .. again["#serial"]):sub(1, #key), again)
end

-- Stores an entry. One with a key takes its place among the others with that key.
function timeline.file(tbl, key, cells)
  if not (cells["#slot"] and cells.key) then return rows.put(tbl, key, cells) end
  local earlier_key, earlier = timeline.before(tbl, key, cells)
  if earlier then
    if (earlier["#repeated"] or cells.at) > cells.at then
      split_repeat(tbl, earlier_key, earlier, cells.at)
    end
    supersede(earlier, key, cells)
    rows.put(tbl, earlier_key, earlier)
  end
  local later_key, later = neighbour(tbl, key, cells, order.ascending)
  if later then supersede(cells, later_key, later) end
  rows.put(tbl, key, cells)
end

-- Takes an entry out of its chain. The one before it stays closed, unless `reopen` is set.
function timeline.unlink(tbl, key, cells, reopen)
  if not cells["#slot"] then return end
  local earlier_key, earlier = timeline.before(tbl, key, cells)
  if earlier and earlier[NEXT] == key then
    earlier[NEXT] = cells[NEXT]
    if reopen then earlier[UNTIL] = cells[NEXT] and cells[UNTIL] end
    rows.put(tbl, earlier_key, earlier)
  end
end

return timeline
