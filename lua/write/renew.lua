-- Starts a record's time to live afresh. It does nothing to one that is gone or does not expire.
-- args.key: the record
-- args.cell: the cell that holds its seconds to live
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if cells and cells["#expires"] and type(cells[args.cell]) == "number" then
    cells["#expires"] = call.now + cells[args.cell]
    rows.put(tbl, args.key, cells)
  end
end
