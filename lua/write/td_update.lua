-- Moves a Decimal value towards a target, by temporal difference.
-- args.key: the record
-- args.field: the cell
-- args.initial: the value of an absent cell; a null one is 0
-- args.target: the reward, plus the discounted value of what follows
-- args.alpha: the share of the error to take on
-- Returns {error, cell}.
local call = require("lib.engine.call")
local decimal = require("lib.fields.decimal")
local rows = require("lib.engine.rows")

-- Leaves room for rounding to 15 digits.
local LARGEST = 1e308

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  if not cells then call.refuse("unsaved", args.key) end
  local value = cells[args.field] or args.initial
  if type(value) == "string" then value = tonumber(value:sub(2)) or 0 end
  local difference = args.target - value
  value = value + args.alpha * difference
  if value ~= value or math.abs(value) > LARGEST then call.refuse("out_of_range", args.field) end
  cells[args.field] = decimal(value)
  rows.put(tbl, args.key, cells)
  return { error = difference, cell = cells[args.field] }
end
