-- Clears a record's pending proposals.
-- args.key: the record
-- args.label: clear only this one
-- args.ttl: and only if it is at least this many seconds old
-- Returns whether there was one to clear.
local call = require("lib.engine.call")
local proposals = require("lib.fields.proposals")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if not (cells and cells["#proposals"]) then return false end
  if args.label then
    local time = proposals.set(cells, args.label, nil)
    if not time or (args.ttl and time > call.now - args.ttl) then return false end
  else
    cells["#proposals"] = nil
  end
  rows.put(tbl, args.key, cells)
  return true
end
