-- Edits an entry of a bank in place. A new key or time moves it to its place in that chain.
-- args.key: the entry's id
-- args.set: cell -> value, or false to drop the cell. A new text comes with its #digest and
--   #change, and a new key with its #slot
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
  cells["#repeated"], cells["#restated"] = nil, nil
end

-- What was decided by the entry's words may quote them, and holds only for them and their time.
local function drop_decisions(tbl, key, cells)
  local decision = cells["#amendment"] or ""
  cells["#cue"] = nil
  if decision:find('^%["swap"') or decision:find('^%["link"') then
    require("lib.bank.amendments").release(tbl, key, cells)
    cells["#amendment"], cells["#stated"] = nil, nil
  end
  require("lib.bank.amendments").leave(tbl, key, cells)
end

return function(tbl, args)
  local key, set = args.key, args.set
  local cells = rows.require(tbl, key)
  local moves = (set.at and set.at ~= cells.at)
    or (set.key ~= nil and (set.key or nil) ~= cells.key)
  if set.text or set.tags ~= nil or args.clear_metadata then tbl.has_deleted = true end
  if moves then leave_chain(tbl, key, cells) end
  local is_reworded = set.text and set.text ~= cells.text
  for name in pairs(cells) do
    local goes = args.clear_metadata and name:find("^metadata%.")
      or is_reworded and name:find("^#rejected:")
    if goes then cells[name] = nil end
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
  if moves or is_reworded then drop_decisions(tbl, key, cells) end
  if moves then timeline.file(tbl, key, cells) else rows.put(tbl, key, cells) end
  return redis.call("HGET", tbl.rows, key)
end
