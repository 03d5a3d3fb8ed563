-- Holds a table's derived state against its facts, one bounded step at a time.
--
-- A step reads both sides of each comparison, so live writers cause no false alarm. The stages
-- are the keys, the index (for what should not be there), the rows and the side hash.
local derived = require("lib.derived")
local next_page = require("lib.engine.next_page")
local order = require("lib.engine.order")
local put = require("lib.engine.put")
local rank_members = require("lib.engine.rank_members")
local rank_upkeep = require("lib.engine.rank_upkeep")
local ranks = require("lib.engine.ranks")
local rows = require("lib.engine.rows")
local segments = require("lib.engine.segments")
local vectors = require("lib.engine.vectors")

local INDEX_PAGE, SCAN_PAGE, SCANS, MOST_BYTES = 256, 32, 8, 2 ^ 20
local DIRECTORY_BYTES = ranks.CLASS_END + 56

local INDEXES = {
  r = "rank", d = "directory", c = "closed", x = "expiry", k = "slot", b = "edge",
  t = "tombstone", u = "burial", p = "proposal", v = "waiting", q = "lease", g = "policy",
}

-- Notes a fault. If the step repairs and there is a `mend`, calls that with the other arguments.
local function fault(step, kind, subject, mend, ...)
  local mends = step.repairs and mend ~= nil
  step.faults[#step.faults + 1] = { kind, subject or "", mends }
  if mends then mend(step.tbl, ...) end
end

local function set_in_head(tbl, name, value)
  put.head(tbl)[name] = value
end

local function keep_key(tbl, kind)
  if kind == "rows" then put.field(tbl, tbl.rows, "", "") end
  if kind == "index" then put.add_member(tbl, "") end
  if kind == "log" then put.log(tbl, "r", "") end
  if kind == "events" then redis.call("XADD", tbl.events, "MAXLEN", "0", "0-1", "", "") end
end

local function recount(tbl, space, pieces)
  put.head(tbl)
  space.pieces = pieces
end

local function check_segments(step, space)
  local pieces = 0
  for _, key in ipairs(segments.keys(step.tbl, space)) do
    local is_kept = redis.call("HEXISTS", key, "")
    pieces = pieces + redis.call("HLEN", key) - is_kept
    if is_kept == 0 then fault(step, "missing_key", "vectors", put.field, key, "", "") end
  end
  if pieces ~= space.pieces then fault(step, "stale_head", space.field, recount, space, pieces) end
  step.unclaimed = step.unclaimed + pieces
end

-- XLEN fails on a key of another type, as each write would once it is past taking back.
local function has_stream(key)
  return redis.call("XLEN", key) > 0 or redis.call("EXISTS", key) == 1
end

local function check_keys(step)
  local tbl = step.tbl
  for kind, is_there in pairs({
    rows = redis.call("HEXISTS", tbl.rows, "") == 1,
    index = redis.call("ZSCORE", tbl.index, "") ~= false,
    log = has_stream(tbl.log),
    events = has_stream(tbl.events),
  }) do
    if not is_there then fault(step, "missing_key", kind, keep_key, kind) end
  end
  for _, space in pairs(tbl.head.spaces or {}) do check_segments(step, space) end
end

local function members_of(step, hash, name)
  local packed = redis.call("HGET", step.tbl[hash], name)
  if not packed then return {} end
  step.bytes = step.bytes + #packed
  if hash == "side" then return derived.of_side(name, packed) end
  return derived.of_row(step.tbl, name, cmsgpack.unpack(packed))
end

-- Whether a row or a field of the side hash needs the member. An unreadable one needs nothing.
local function needs(step, hash, name, member)
  if not name then return false end
  local known = step.known[hash]
  if not known[name] then
    local is_read, needed, allowed = pcall(members_of, step, hash, name)
    known[name] = {}
    for _, list in ipairs(is_read and { needed, allowed } or {}) do
      for _, found in ipairs(list) do known[name][found] = true end
    end
  end
  return known[name][member]
end

local function is_directory(tbl, member)
  local class = member:sub(2, ranks.CLASS_END)
  return #member == DIRECTORY_BYTES and order.first(tbl, "d" .. class) == member
    and order.first(tbl, "r" .. class:sub(1, -2))
end

local function remove_stray(tbl, member)
  put.remove_member(tbl, member)
  if member:sub(1, 1) == "r" then rank_upkeep.prune(tbl, member:sub(2, ranks.CLASS_END)) end
end

local function check_member(step, member)
  local is_derived, key, name = derived.owners(member)
  local is_stray = is_derived
    and not (needs(step, "rows", key, member) or needs(step, "side", name, member))
  if is_stray or (member:sub(1, 1) == "d" and not is_directory(step.tbl, member)) then
    step.has_odd_members = true
    local subject = key or (name and name:sub(2))
    fault(step, "stray_" .. INDEXES[member:sub(1, 1)], subject, remove_stray, member)
  end
end

local function check_index(step, after)
  local page = order.ascending(step.tbl, "", INDEX_PAGE, after)
  for _, member in ipairs(page) do
    check_member(step, member)
    if step.bytes >= MOST_BYTES then return member end
  end
  return page[INDEX_PAGE]
end

local function require_members(step, subject, members)
  for _, member in ipairs(members) do
    if not redis.call("ZSCORE", step.tbl.index, member) then
      step.has_odd_members = true
      fault(step, "missing_" .. INDEXES[member:sub(1, 1)], subject, put.add_member, member)
    end
  end
end

-- Whether the directory's ceilings hold for a row, so that no walk passes it by.
local function is_bounded(tbl, class, time, base, confidence, to)
  local entry = order.first(tbl, "d" .. class)
  if not entry or #entry ~= DIRECTORY_BYTES then return false end
  local t0, t1, b0, b1, c0, c1, last = struct.unpack(ranks.CEILINGS, entry, ranks.CLASS_END + 1)
  return t0 <= time and time <= t1 and b0 <= base and base <= b1
    and c0 <= confidence and confidence <= c1 and to <= last
end

local function check_rank(step, id, key, cells)
  local tbl = step.tbl
  local _, class, _, time, base, confidence, to = rank_members.of(tbl, id, key, cells)
  if not is_bounded(tbl, class, time, base, confidence, to) then
    fault(step, "missing_directory", key, rank_upkeep.move, id, key, nil, cells)
  end
  if time > (tbl.head.newest or -math.huge) then
    fault(step, "stale_head", key, set_in_head, "newest", time)
  end
end

-- The head must be past every serial, and due by every deadline.
local function check_head(step, key, serial, deadline)
  local head = step.tbl.head
  if serial > head.serial then fault(step, "stale_head", key, set_in_head, "serial", serial) end
  if deadline and deadline < (head.due or math.huge) then
    fault(step, "stale_head", key, set_in_head, "due", deadline)
  end
end

-- Counts the pieces that a row points at. Returns whether they are all there.
local function claim_vectors(step, space, cells)
  local is_whole = true
  for _, address in ipairs(vectors.addresses(vectors.pointer(space, cells))) do
    local key = segments.key(step.tbl, space, (struct.unpack(">I2", address)))
    local is_there = redis.call("HEXISTS", key, address)
    step.unclaimed, is_whole = step.unclaimed - is_there, is_whole and is_there == 1
  end
  return is_whole
end

-- The record then waits to be embedded again.
local function drop_vectors(tbl, space, key, cells)
  cells[vectors.cell(space)] = nil
  rows.put(tbl, key, cells)
end

local function read_row(tbl, key, packed)
  local cells = cmsgpack.unpack(packed)
  for name, cell in pairs(cells) do
    assert(type(name) == "string" and (type(cell) == "string" or type(cell) == "number"))
  end
  assert(type(cells["#serial"]) == "number" and type(cells["#created"]) == "number")
  return cells, derived.of_row(tbl, key, cells)
end

local function check_row(step, key, packed)
  if key == "" then return end
  step.records = step.records + 1
  local is_read, cells, members = pcall(read_row, step.tbl, key, packed)
  if not is_read then return fault(step, "unreadable_row", key) end
  step.rows[#step.rows + 1] = { key, packed }
  require_members(step, key, members)
  for id in ipairs(step.tbl.head.ranks) do
    if not ranks.scan(step.tbl, id) then check_rank(step, id, key, cells) end
  end
  for _, space in pairs(step.tbl.head.spaces or {}) do
    if not claim_vectors(step, space, cells) then
      fault(step, "missing_vectors", key, drop_vectors, space, key, rows.get(step.tbl, key))
    end
  end
  check_head(step, key, cells["#serial"], cells["#expires"])
end

local function list_graph(tbl, field, name)
  put.head(tbl).graphs[field] = true
  put.log(tbl, "e", name)
end

local function check_side(step, name, packed)
  local tbl, kind = step.tbl, name:sub(1, 1)
  local is_read, members = pcall(derived.of_side, name, packed)
  if not is_read then return fault(step, "unreadable_state", name) end
  require_members(step, name:sub(2), members)
  if kind == "t" then
    local buried = cmsgpack.unpack(packed)
    local cells = cmsgpack.unpack(buried.row)
    check_head(step, name:sub(2), buried.serial, cells["#expires"])
    for _, space in pairs(tbl.head.spaces or {}) do claim_vectors(step, space, cells) end
  elseif kind == "e" then
    local field = name:match("^e(%Z*)")
    if not tbl.head.graphs[field] then fault(step, "stale_head", field, list_graph, field, name) end
  elseif kind == "i" and redis.call("HEXISTS", tbl.rows, packed) == 0 then
    fault(step, "stray_identity", packed, put.side, name, nil)
  elseif kind == "s" and redis.call("HEXISTS", tbl.rows, name:sub(2)) == 0 then
    fault(step, "stray_reads", name:sub(2), put.side, name, nil)
  end
end

local function scanner(hash, check)
  return function(step, position)
    for _ = 1, SCANS do
      local following, found = next_page(step.tbl[hash], position or "0", SCAN_PAGE)
      for i = 1, #found, 2 do
        step.bytes = step.bytes + #found[i + 1]
        check(step, found[i], found[i + 1])
      end
      position = following ~= "0" and following or nil
      if not position or step.bytes >= MOST_BYTES then break end
    end
    return position
  end
end

-- A wrong member may mean that a row changed behind the log. Without their place, mirrors reload.
local function reload_mirrors(tbl)
  redis.call("XTRIM", tbl.log, "MAXLEN", "0")
  put.log(tbl, "r", "")
  put.head(tbl).snapshot_key = nil
end

-- Each takes its position, and returns the next one, or nil at its end.
local STAGES = { check_keys, check_index, scanner("rows", check_row), scanner("side", check_side) }

-- Returns {faults = [kind, subject, whether it was mended] for each, records = how many it read,
-- rows = [key, row] for each whose values are left for the client to judge,
-- unclaimed = pieces of vectors counted less those pointed at, cursor = the latest change, stage
-- and position = where to go on, absent at the end}. For a table without a head it returns
-- {absent = true, has_keys = whether any of its keys is there}.
return function(tbl, stage, position, repairs)
  if tbl.absent then
    local keys = redis.call("EXISTS", tbl.rows, tbl.side, tbl.index, tbl.log, tbl.events)
    return { absent = true, has_keys = keys > 0 }
  end
  local step = {
    tbl = tbl, repairs = repairs, faults = {}, records = 0, unclaimed = 0, bytes = 0,
    rows = {}, known = { rows = {}, side = {} },
  }
  stage = stage or 1
  position = STAGES[stage](step, position)
  if repairs and step.has_odd_members then reload_mirrors(tbl) end
  if not position then stage = STAGES[stage + 1] and stage + 1 end
  return {
    faults = step.faults, records = step.records, rows = step.rows, unclaimed = step.unclaimed,
    cursor = tbl.head.cursor, stage = stage, position = position,
  }
end
