-- Archived records. The side hash holds "t" key -> the row, its edges, and why and when it
-- went. The index holds "t" serial key, which orders them. An archived record still expires.
local call = require("lib.call")
local marks = require("lib.marks")
local order = require("lib.order")
local pace = require("lib.pace")
local put = require("lib.put")
local remove = require("lib.removal")
local rows = require("lib.rows")
local vectors = require("lib.vectors")

local tombstones = {}

local MOST_TRIMMED = 1000

local trimmed = 0

function tombstones.get(tbl, key)
  local packed = redis.call("HGET", tbl.side, "t" .. key)
  return packed and cmsgpack.unpack(packed) or nil
end

-- Deletes a tombstone for good, and returns it.
function tombstones.purge(tbl, key)
  local stone = tombstones.get(tbl, key)
  if not stone then return nil end
  put.side(tbl, "t" .. key, nil)
  tbl.has_deleted = true
  put.remove_member(tbl, "t" .. order.number(stone.serial) .. key)
  local cells = cmsgpack.unpack(stone.row)
  vectors.unarchive(tbl, cells)
  local expiry = marks.expiry_member(key, cells)
  if expiry ~= marks.expiry_member(key, rows.get(tbl, key)) then
    put.replace_member(tbl, expiry, nil)
  end
  return stone
end

-- Deletes the oldest tombstones past `keep`: one, and as many more as the script has time for.
local function trim(tbl, keep)
  local count = math.min(order.count(tbl, "t") - keep, math.max(MOST_TRIMMED - trimmed, 1))
  if count <= 0 then return end
  for _, member in ipairs(order.ascending(tbl, "t", count)) do
    pace.count(tbl.side, "t" .. member:sub(10))
    tombstones.purge(tbl, member:sub(10))
    trimmed = trimmed + 1
    if pace.is_spent() then return end
  end
end

-- Archives a stored record. With `keep`, only that many of the newest tombstones stay.
function tombstones.bury(tbl, key, cells, reason, score, keep)
  pace.count(tbl.rows, key)
  tombstones.purge(tbl, key)
  local stone = {
    row = cmsgpack.pack(cells), edges = remove(tbl, key, cells, reason),
    at = call.now, reason = reason, score = score, serial = put.next_serial(tbl),
  }
  vectors.archive(tbl, cells)
  -- An edge comes back only if the record at its other end is still there.
  for _, edge in ipairs(stone.edges) do
    edge[5] = redis.call("HEXISTS", tbl.rows, edge[2] == key and edge[3] or edge[2]) == 1
  end
  put.side(tbl, "t" .. key, cmsgpack.pack(stone))
  put.add_member(tbl, "t" .. order.number(stone.serial) .. key)
  put.replace_member(tbl, nil, marks.expiry_member(key, cells))
  if keep then trim(tbl, keep) end
  return stone
end

return tombstones
