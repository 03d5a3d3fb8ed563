-- What follows from the state that only some rows have. `is_marked` in lib/rows.lua lists it.
local order = require("lib.order")
local put = require("lib.put")

local marks = {}

-- "x" deadline key: the order in which records expire.
function marks.expiry_member(key, cells)
  local deadline = cells and cells["#expires"]
  return deadline and "x" .. order.number(deadline) .. key or nil
end

-- "k" slot time serial key: the entries that share a key or a text, in the order said.
function marks.slot_member(key, cells)
  local slot = cells and cells["#slot"]
  return slot and "k" .. slot .. order.number(cells.at) .. order.number(cells["#serial"]) .. key
    or nil
end

-- "g" group key: the policies for one state and action.
function marks.group_member(key, cells)
  return cells and cells["#group"] and "g" .. cells["#group"] .. key or nil
end

-- Brings the table's next sweep forward to the row's deadline, if it has one.
function marks.schedule(tbl, cells)
  local deadline = cells["#expires"]
  if deadline then tbl.head.due = math.min(tbl.head.due or deadline, deadline) end
end

-- Call when a row has changed from `before` to `cells`. Either may be nil.
function marks.follow(tbl, key, before, cells)
  put.replace_member(tbl, marks.expiry_member(key, before), marks.expiry_member(key, cells))
  put.replace_member(tbl, marks.slot_member(key, before), marks.slot_member(key, cells))
  put.replace_member(tbl, marks.group_member(key, before), marks.group_member(key, cells))
  if (before and before["#proposals"]) ~= (cells and cells["#proposals"]) then
    require("lib.proposals").reindex(tbl, key, before, cells)
  end
  if before and before["#worded"] and before.text ~= (cells and cells.text) then
    put.side(tbl, "models", nil)
  end
  if not cells then return end
  marks.schedule(tbl, cells)
  if cells["#cue"] then
    tbl.head.cued = math.max(tbl.head.cued or cells.at, cells["#repeated"] or cells.at)
  end
end

return marks
