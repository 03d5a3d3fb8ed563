-- Edits an entry of a bank in place. A new key or time moves it to its place in that chain.
-- args.key: the entry's id
-- args.set: cell -> value, or false to drop the cell. A new text comes with its #digest and
--   #cue, and a new key with its #slot
-- args.clear_metadata: whether to drop the old metadata first
-- args.ttl: seconds to live from now, or false for no expiry; if absent, expiry stays
-- Returns the row.
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")
local timeline = require("lib.bank.timeline")

local function leave_chain(tbl, key, cells)
  timeline.unlink(tbl, key, cells, true)
  rows.put(tbl, key, nil)
  if cells["validity#next"] then cells["validity#next"], cells["validity#until"] = nil, nil end
  cells["#repeated"] = nil
end

-- A decision by cue, and any reason that quotes the old text, go with that text.
local function rejudge(tbl, key, cells, has_new_text)
  if not require("lib.bank.amendments").may_amend(cells) then cells["#cue"] = nil end
  if not cells["#stated"] and (has_new_text or cells["#amends"]) then
    require("lib.bank.amendments").release(tbl, key, cells)
    cells["#amendment"] = nil
  end
  require("lib.bank.amendments").notice(tbl, cells)
end

return function(tbl, args)
  local key, set = args.key, args.set
  local cells = rows.require(tbl, key)
  local moves = (set.at and set.at ~= cells.at)
    or (set.key ~= nil and (set.key or nil) ~= cells.key)
  if set.text or set.tags ~= nil or args.clear_metadata then tbl.has_deleted = true end
  if moves then leave_chain(tbl, key, cells) end
  for name in pairs(args.clear_metadata and cells or {}) do
    if name:find("^metadata%.") then cells[name] = nil end
  end
  for name, cell in pairs(set) do cells[name] = cell or nil end
  if cells["#slot"] and not cells.key then cells["#slot"] = cells["#digest"] end
  if args.ttl ~= nil then cells["#expires"] = args.ttl and call.now + args.ttl or nil end
  if moves and set.at then
    cells["#said"] = nil
    timeline.begin(cells)
    local retracted = cells["validity#until"]
    cells["validity#until"] = retracted and math.max(retracted, cells.validity)
  end
  if (moves or set.text) and (tbl.head.cued or cells["#cue"]) then
    rejudge(tbl, key, cells, set.text)
  end
  if moves then timeline.file(tbl, key, cells) else rows.put(tbl, key, cells) end
  return redis.call("HGET", tbl.rows, key)
end
