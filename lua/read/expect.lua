-- Refuses unless a record is as the client last read it, which guards the steps that follow.
-- args.key: the record
-- args.exists: whether it must be stored, or must not be
-- args.field: the cell to compare
-- args.cell: what it must hold; nothing for an absent one
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if (cells ~= nil) ~= args.exists or (cells and cells[args.field]) ~= args.cell then
    call.refuse("changed_meanwhile", args.key)
  end
end
