-- Which members of the index follow from a row or from a field of the side hash, and the reverse.
local expiry = require("lib.engine.expiry")
local order = require("lib.engine.order")
local policies = require("lib.fields.policies")
local proposals = require("lib.fields.proposals")
local rank_members = require("lib.engine.rank_members")
local ranks = require("lib.engine.ranks")
local slots = require("lib.bank.slots")
local vectors = require("lib.engine.vectors")

local derived = {}

local DIGEST_BYTES, GROUP_END = 16, 14

-- The members that a row needs, and those that it may have in an index still being built.
function derived.of_row(tbl, key, cells)
  local needed, allowed = {}, {}
  for id in ipairs(tbl.head.ranks) do
    local member, _, closed = rank_members.of(tbl, id, key, cells)
    local list = ranks.scan(tbl, id) and allowed or needed
    list[#list + 1] = member
    list[#list + 1] = closed
  end
  for _, space in pairs(tbl.head.spaces or {}) do
    local list = space.scan and allowed or needed
    list[#list + 1] = vectors.waiting_member(space, key, cells)
  end
  needed[#needed + 1] = expiry.member(key, cells)
  needed[#needed + 1] = slots.member(key, cells)
  needed[#needed + 1] = policies.member(key, cells)
  for label, time in pairs(proposals.of(cells)) do
    needed[#needed + 1] = proposals.prefix(label) .. order.number(time) .. key
  end
  return needed, allowed
end

local function of_edges(name, packed)
  local field, source = name:match("^e(%Z*)%z(.*)$")
  local members = {}
  for target in pairs(cmsgpack.unpack(packed)) do
    members[#members + 1] = "b" .. field .. "\0" .. struct.pack(">I2", #target) .. target .. source
  end
  return members
end

local function of_tombstone(name, packed)
  local key, buried = name:sub(2), cmsgpack.unpack(packed)
  return {
    "t" .. order.number(buried.serial) .. key, expiry.member(key, cmsgpack.unpack(buried.row)),
  }
end

local function of_burial(name, packed)
  local _, serial = struct.unpack(">dd", packed)
  return { "u" .. order.number(serial) .. name:sub(2) }
end

local function of_lease(name, packed)
  if name:sub(2, 2) ~= "p" then return {} end
  local since = order.number(cmsgpack.unpack(packed).since)
  return { name:sub(1, GROUP_END) .. since .. name:sub(GROUP_END + 1) }
end

local OF_SIDE = { e = of_edges, t = of_tombstone, u = of_burial, q = of_lease }

function derived.of_side(name, packed)
  local members = OF_SIDE[name:sub(1, 1)]
  return members and members(name, packed) or {}
end

-- By a member's prefix: the row, and the field of the side hash, that could need it.
local OWNERS = {
  r = function(member) return member:sub(ranks.KEY_START, -ranks.INPUTS_BYTES - 2) end,
  c = function(member) return member:sub(ranks.ENDING_KEY_START) end,
  k = function(member) return member:sub(DIGEST_BYTES + 18) end,
  g = function(member) return member:sub(DIGEST_BYTES + 2) end,
  p = function(member) return member:match("^p%Z*%z........(.*)$") end,
  v = function(member) return member:match("^v%Z*%z(.*)$") end,
  qp = function(member) return nil, member:sub(1, GROUP_END) .. member:sub(GROUP_END + 9) end,
  x = function(member) return member:sub(10), "t" .. member:sub(10) end,
  t = function(member) return nil, "t" .. member:sub(10) end,
  u = function(member) return nil, "u" .. member:sub(10) end,
  b = function(member)
    local field, high, low, rest = member:match("^b(%Z*)%z(.)(.)(.*)$")
    return nil, field and "e" .. field .. "\0" .. rest:sub(high:byte() * 256 + low:byte() + 1)
  end,
}

-- Returns false for a member that is a fact of its own. Else true, and those two names.
function derived.owners(member)
  local owners = OWNERS[member:sub(1, 1)] or OWNERS[member:sub(1, 2)]
  if not owners then return false end
  return true, owners(member)
end

-- Whether a member would be lost if the index were built again.
function derived.is_fact(member)
  return member ~= "" and member:sub(1, 1) ~= "d" and not derived.owners(member)
end

return derived
