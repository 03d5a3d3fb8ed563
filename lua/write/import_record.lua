-- Adds an exported record or tombstone, unless the table knows its key. No event tells of it.
-- args.key: the record
-- args.cells: its row, without pointers to vectors. It gets a serial if it lacks one
-- args.stamp: cells to set to now if they are absent
-- args.ttl: seconds to live from now, for a record whose export has no deadline
-- args.vectors: field -> {digest of the cells that were embedded, pieces}
-- args.tombstone: for a tombstone, all of it but the row
-- args.may_wait: whether it may be left for another script
-- Returns "added", "known", "forgotten", "expired" or "later".
local call = require("lib.engine.call")
local derived = require("lib.derived")
local expiry = require("lib.engine.expiry")
local forgotten = require("lib.engine.forgotten")
local order = require("lib.engine.order")
local pace = require("lib.engine.pace")
local put = require("lib.engine.put")
local segments = require("lib.engine.segments")
local slots = require("lib.bank.slots")
local timeline = require("lib.bank.timeline")
local vectors = require("lib.engine.vectors")

local NONE = {}

local function obstacle(tbl, args)
  local key = args.key
  local trace = forgotten.fate(tbl, key)
  if trace == "tombstone" then return "known" end
  if redis.call("HEXISTS", tbl.rows, key) == 1 then
    -- A model's key can be saved anew beside its tombstone. A restored record is older than that.
    if not args.tombstone then return "known" end
    pace.count(tbl.rows, key)
    local live = cmsgpack.unpack(put.read(tbl.rows, key))
    if live["#serial"] <= args.tombstone.serial then return "known" end
  end
  if trace then return "forgotten" end
  if (args.cells["#expires"] or math.huge) <= call.now then return "expired" end
end

local function store_vectors(tbl, args, space, exported)
  if not space or exported.digest ~= vectors.digest(space, args.cells) then return end
  local parts = { space.id }
  for i, piece in ipairs(exported.pieces) do parts[i + 1] = segments.add(tbl, space, piece) end
  vectors.extend(tbl, space, args.cells, table.concat(parts))
  if args.tombstone then vectors.keep(tbl, table.concat(parts)) end
end

local function store_tombstone(tbl, key, cells, buried)
  buried.row = cmsgpack.pack(cells)
  local name, packed = "t" .. key, cmsgpack.pack(buried)
  put.side(tbl, name, packed)
  for _, member in ipairs(derived.of_side(name, packed)) do put.add_member(tbl, member) end
  expiry.schedule(tbl, cells)
end

-- An entry with a key is linked to those before and after it, which are read for that.
local function count_neighbours(tbl, key, cells)
  if not (cells["#slot"] and cells.key) then return end
  local prefix, place = "k" .. cells["#slot"], slots.member(key, cells)
  for _, read_page in ipairs({ order.ascending, order.descending }) do
    local member = read_page(tbl, prefix, "1", place)[1]
    if member then pace.count(tbl.rows, (select(2, derived.owners(member)))) end
  end
end

return function(tbl, args)
  if args.may_wait and pace.is_spent() then return "later" end
  local outcome = obstacle(tbl, args)
  if outcome then return outcome end
  local head, cells, buried = put.head(tbl), args.cells, args.tombstone
  cells["#serial"] = cells["#serial"] or put.next_serial(tbl)
  head.serial = math.max(head.serial, cells["#serial"], buried and buried.serial or 0)
  for _, name in ipairs(args.stamp or NONE) do cells[name] = cells[name] or call.now end
  if args.ttl then cells["#expires"] = call.now + args.ttl end
  for field, exported in pairs(args.vectors or NONE) do
    store_vectors(tbl, args, (head.spaces or NONE)[field], exported)
  end
  if buried then
    store_tombstone(tbl, args.key, cells, buried)
  else
    count_neighbours(tbl, args.key, cells)
    timeline.file(tbl, args.key, cells)
  end
  return "added"
end
