-- Archived records. The side hash holds "t" key -> the row, its edges, and why and when it
-- went. The index holds "t" serial key, which orders them. An archived record still expires.
local call = require("lib.engine.call")
local expiry = require("lib.engine.expiry")
local followers = require("lib.followers")
local order = require("lib.engine.order")
local pace = require("lib.engine.pace")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")
local vectors = require("lib.engine.vectors")

local tombstones = {}

local MOST_TRIMMED = 1000

local trimmed = 0

function tombstones.get(tbl, key)
  local packed = redis.call("HGET", tbl.side, "t" .. key)
  return packed and cmsgpack.unpack(packed) or nil
end

-- Deletes a tombstone for good, and returns it.
function tombstones.purge(tbl, key)
  local buried = tombstones.get(tbl, key)
  if not buried then return nil end
  put.side(tbl, "t" .. key, nil)
  tbl.has_deleted = true
  put.remove_member(tbl, "t" .. order.number(buried.serial) .. key)
  local cells = cmsgpack.unpack(buried.row)
  vectors.unarchive(tbl, cells)
  local deadline = expiry.member(key, cells)
  if deadline ~= expiry.member(key, rows.get(tbl, key)) then
    put.replace_member(tbl, deadline, nil)
  end
  return buried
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
  local buried = {
    row = cmsgpack.pack(cells), edges = followers.remove(tbl, key, cells, reason),
    at = call.now, reason = reason, score = score, serial = put.next_serial(tbl),
  }
  vectors.archive(tbl, cells)
  -- An edge comes back only if the record at its other end is still there.
  for _, edge in ipairs(buried.edges) do
    edge[5] = redis.call("HEXISTS", tbl.rows, edge[2] == key and edge[3] or edge[2]) == 1
  end
  put.side(tbl, "t" .. key, cmsgpack.pack(buried))
  put.add_member(tbl, "t" .. order.number(buried.serial) .. key)
  put.replace_member(tbl, nil, expiry.member(key, cells))
  if keep then trim(tbl, keep) end
  return buried
end

return tombstones
