-- All that follows a row as it changes, goes or comes back. The engine knows of banks, fields and
-- streams only through this file, so new state that hangs on a row is added here.
local edges = require("lib.fields.edges")
local events = require("lib.streams.events")
local expiry = require("lib.engine.expiry")
local policies = require("lib.fields.policies")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")
local slots = require("lib.bank.slots")
local staged = require("lib.fields.staged")
local timeline = require("lib.bank.timeline")
local validity = require("lib.fields.validity")

local followers = {}

-- Whether `changed` has work to do for the row. Most rows have none.
function followers.watch(cells)
  return cells["#expires"] or cells["#slot"] or cells["#group"] or cells["#proposals"]
    or cells["#worded"] or cells["#change"]
end

-- A row has changed from `before` to `cells`. Either may be nil.
function followers.changed(tbl, key, before, cells)
  put.replace_member(tbl, expiry.member(key, before), expiry.member(key, cells))
  put.replace_member(tbl, slots.member(key, before), slots.member(key, cells))
  put.replace_member(tbl, policies.member(key, before), policies.member(key, cells))
  if (before and before["#proposals"]) ~= (cells and cells["#proposals"]) then
    require("lib.fields.proposals").reindex(tbl, key, before, cells)
  end
  if before and before["#worded"] and before.text ~= (cells and cells.text) then
    put.side(tbl, "models", nil)
  end
  if not cells then return end
  expiry.schedule(tbl, cells)
  -- Mirrors find what a swap ends, so the server alone can no longer count the current entries.
  if cells["#change"] and cells["#change"]:find("^sswap") then tbl.head.swaps = true end
end

-- A record, or its tombstone, is gone for good.
function followers.deleted(tbl, key, cells)
  if cells["#amends"] or cells["#amenders"] then
    require("lib.bank.amendments").remove(tbl, key, cells)
  end
end

-- Takes a record out of its table, with all that refers to it. Returns the edges that it had.
-- `cause` says why, unless its user deleted it.
function followers.remove(tbl, key, cells, cause)
  events.about(tbl, key, cells, "delete", cause and { cause = "s" .. cause })
  -- An evicted entry may come back, and must not revive what it replaced meanwhile.
  if cause ~= "cap" then followers.deleted(tbl, key, cells) end
  timeline.unlink(tbl, key, cells)
  validity.repoint(tbl, cells, key, nil)
  validity.pass_identities(tbl, cells, key, nil)
  staged.take(tbl, key)
  rows.put(tbl, key, nil)
  return edges.detach(tbl, key)
end

-- Stores a record that has been away, and gives it its links back.
function followers.restore(tbl, key, cells)
  if cells["#amends"] or cells["#amenders"] then
    require("lib.bank.amendments").rejoin(tbl, key, cells)
  end
  timeline.file(tbl, key, cells)
  if not cells["#slot"] then validity.rejoin(tbl, key, cells) end
end

return followers
