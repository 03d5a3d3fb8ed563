-- Turns records into tombstones.
-- args.records: for each its key; the digest that counts its burials, if any; and, if it must
--   not have changed since it was read, the row that was read
-- args.rules: see lib/fields/lifecycle.lua
-- args.recheck: whether each must still meet the rules of forgetting
-- args.reason: why they go
-- args.keep: the most tombstones
-- args.keep_burials: the most digests
-- args.echo: whether to return the tombstones
-- Returns the tombstone or true for each that was buried, else false. Large records end
-- the list early.
local burials = require("lib.fields.burials")
local lifecycle = require("lib.fields.lifecycle")
local pace = require("lib.engine.pace")
local tombstones = require("lib.engine.tombstones")

-- By cells, since a mirror does not give a row back in the server's very bytes.
local function is_same(cells, others)
  for name, value in pairs(cells) do
    if cmsgpack.pack(value) ~= cmsgpack.pack(others[name]) then return false end
    others[name] = nil
  end
  return next(others) == nil
end

local function bury(tbl, args, record)
  local key, packed = record.key, redis.call("HGET", tbl.rows, record.key)
  if not packed then return false end
  local cells = cmsgpack.unpack(packed)
  if record.row and not is_same(cells, cmsgpack.unpack(record.row)) then return false end
  if args.recheck and not lifecycle.may_forget(cells, args.rules) then return false end
  local importance = lifecycle.importance(cells, args.rules)
  local buried = tombstones.bury(tbl, key, cells, args.reason, importance, args.keep)
  if record.digest then burials.add(tbl, record.digest, args.keep_burials) end
  buried.key, buried.edges = key, nil
  return not args.echo or buried
end

return function(tbl, args)
  local results = {}
  for i, record in ipairs(args.records) do
    if pace.is_spent() then break end
    results[i] = bury(tbl, args, record)
  end
  return results
end
