-- Reads and writes rows, with their index entries and their line in the change log.
--
-- A row is a msgpack map of cells. A cell is a number or an opaque string. Names that hold "#"
-- are state that the server keeps; the others are the model's fields.
local call = require("lib.call")
local order = require("lib.order")
local put = require("lib.put")
local update_rank = require("lib.rank_upkeep")

local rows = {}

function rows.get(tbl, key)
  local packed = put.read(tbl.rows, key)
  return packed and cmsgpack.unpack(packed) or nil
end

-- The row, or a refusal. With `optional`, a missing row is nil.
function rows.require(tbl, key, optional)
  local cells = rows.get(tbl, key)
  if not cells and not optional then call.refuse("missing_row", key) end
  return cells
end

function rows.new(tbl)
  return { ["#created"] = call.now, ["#serial"] = put.next_serial(tbl) }
end

-- "x" deadline key: the order in which records expire.
function rows.expiry_member(key, cells)
  local deadline = cells and cells["#expires"]
  return deadline and "x" .. order.number(deadline) .. key or nil
end

-- "k" slot time serial key: the entries that share a key or a text, in the order said.
function rows.slot_member(key, cells)
  local slot = cells and cells["#slot"]
  return slot and "k" .. slot .. order.number(cells.at) .. order.number(cells["#serial"]) .. key
    or nil
end

-- "g" group key: the policies for one state and action.
function rows.group_member(key, cells)
  return cells and cells["#group"] and "g" .. cells["#group"] .. key or nil
end

-- Stores `cells` under the key, or drops the row if `cells` is nil.
function rows.put(tbl, key, cells)
  if tbl.head.spaces then require("lib.vectors").follow(tbl, key, rows.get(tbl, key), cells) end
  local packed = cells and cmsgpack.pack(cells)
  local old = put.field(tbl, tbl.rows, key, packed)
  if old == (packed or false) then return end
  local before = old and cmsgpack.unpack(old) or nil
  for _, rank in ipairs(tbl.head.ranks) do update_rank(tbl, rank, key, before, cells) end
  put.replace_member(tbl, rows.expiry_member(key, before), rows.expiry_member(key, cells))
  put.replace_member(tbl, rows.slot_member(key, before), rows.slot_member(key, cells))
  put.replace_member(tbl, rows.group_member(key, before), rows.group_member(key, cells))
  if (before and before["#proposals"]) ~= (cells and cells["#proposals"]) then
    require("lib.proposals").reindex(tbl, key, before, cells)
  end
  if before and before["#worded"] and before.text ~= (cells and cells.text) then
    put.side(tbl, "models", nil)
  end
  local deadline = cells and cells["#expires"]
  if deadline then tbl.head.due = math.min(tbl.head.due or deadline, deadline) end
  if cells and cells["#cue"] then
    tbl.head.cued = math.max(tbl.head.cued or cells.at, cells["#repeated"] or cells.at)
  end
  put.log(tbl, "r", key)
end

return rows
