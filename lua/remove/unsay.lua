-- Takes away the times at which an entry was said within a span, if it was also said outside it.
-- args.key: the entry
-- args.first: the span's first moment
-- args.last: its last moment
local rows = require("lib.engine.rows")
local sayings = require("lib.bank.sayings")

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if not (cells and sayings.leave_out(cells, args.first, args.last)) then return false end
  local repeated = not cells.key and cells["#repeated"]
  if repeated and args.first <= repeated and repeated <= args.last then
    cells["#repeated"], cells["#restated"] = nil, nil
  end
  cells.relevance = math.min(cells.relevance, sayings.latest(cells))
  rows.put(tbl, args.key, cells)
  return true
end
