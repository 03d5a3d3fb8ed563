-- Reads and writes rows, with their index entries and their line in the change log.
--
-- A row is a msgpack map of cells. A cell is a number or an opaque string. Names that hold "#"
-- are state that the server keeps; the others are the model's fields.
local call = require("lib.engine.call")
local decay = require("lib.engine.decay")
local followers = require("lib.followers")
local put = require("lib.engine.put")
local rank_upkeep = require("lib.engine.rank_upkeep")

local rows = {}

function rows.get(tbl, key)
  local packed = put.read(tbl.rows, key)
  return packed and cmsgpack.unpack(packed) or nil
end

-- The row, or a refusal. With `optional`, a missing row is nil.
function rows.require(tbl, key, optional)
  local packed = put.read(tbl.rows, key)
  local cells = packed and cmsgpack.unpack(packed) or nil
  if not cells and not optional then call.refuse("missing_row", key) end
  return cells
end

-- Makes `cells` those of a record that arrives now, and returns them.
function rows.new(tbl, cells)
  cells["#created"], cells["#serial"] = call.now, put.next_serial(tbl)
  return cells
end

-- Stores `cells` under the key, or drops the row if `cells` is nil.
function rows.put(tbl, key, cells)
  local head = tbl.head
  if head.spaces then require("lib.engine.vectors").follow(tbl, key, rows.get(tbl, key), cells) end
  local packed = cells and cmsgpack.pack(cells)
  local old = put.field(tbl, tbl.rows, key, packed)
  if old == (packed or false) then return end
  local before = old and cmsgpack.unpack(old) or nil
  if not cells then tbl.has_deleted = true end
  if before and head.snapshot_key then require("lib.engine.snapshots")(tbl, before, cells) end
  for id = 1, #head.ranks do rank_upkeep.move(tbl, id, key, before, cells) end
  if (cells and followers.watch(cells)) or (before and followers.watch(before)) then
    require("lib.followers").changed(tbl, key, before, cells)
  end
  put.log(tbl, "r", key, packed or false)
end

-- Gives a stored row a confidence, for much less than `put` costs. Its other `cells` may have
-- changed only where nothing is derived from them.
function rows.put_confidence(tbl, key, cells, field, confidence)
  local ranks = tbl.head.ranks
  for id = 1, #ranks do
    if ranks[id][decay.BASE] == field then
      cells[field] = confidence
      return require("lib.engine.rows").put(tbl, key, cells)
    end
  end
  for id = 1, #ranks do
    if ranks[id][decay.CONFIDENCE] == field then
      rank_upkeep.reweigh(tbl, id, key, cells, confidence)
    end
  end
  cells[field] = confidence
  local packed = cmsgpack.pack(cells)
  put.field(tbl, tbl.rows, key, packed)
  put.log(tbl, "r", key, packed)
end

return rows
