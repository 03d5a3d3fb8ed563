-- Adds to a number. A null one counts as 0.
-- args.key: the record
-- args.field: the cell
-- args.absent: what the cell stands for if the row lacks it; default 0
-- args.delta: what to add
-- args.whole: whether the cell is an int, which is stored as "i" and its digits
-- Returns the new cell.
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.require(tbl, args.key)
  local old = cells[args.field] or args.absent or 0
  if type(old) == "string" then old = tonumber(old:sub(2)) or 0 end
  local sum, most = old + args.delta, args.whole and 2 ^ 53 or math.huge
  if not (math.abs(old) < most and math.abs(args.delta) < most and math.abs(sum) < most) then
    call.refuse("out_of_range", args.field)
  end
  cells[args.field] = args.whole and string.format("i%.0f", sum) or sum
  rows.put(tbl, args.key, cells)
  return cells[args.field]
end
