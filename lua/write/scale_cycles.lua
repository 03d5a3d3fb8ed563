-- Multiplies the amplitude of each of a field's cycles. One that gets too faint is 0 for good.
-- args.key: the record
-- args.optional: do nothing if it is not stored
-- args.cycles: the cell and the declared amplitude of each cycle
-- args.factor: what to multiply by
-- Returns the new amplitudes.
local rows = require("lib.engine.rows")

local FAINTEST, STRONGEST = 0.01, 100

return function(tbl, args)
  local cells = rows.require(tbl, args.key, args.optional)
  if not cells then return false end
  local amplitudes = {}
  for i, cycle in ipairs(args.cycles) do
    local scaled = math.min((cells[cycle.cell] or cycle.amplitude) * args.factor, STRONGEST)
    amplitudes[i] = scaled < FAINTEST and 0 or scaled
    -- A row that is older than the cycle has no declaration yet, and a save would reset it.
    cells[cycle.cell .. "#declared"] = cells[cycle.cell .. "#declared"] or cycle.amplitude
    cells[cycle.cell] = amplitudes[i]
  end
  rows.put(tbl, args.key, cells)
  return amplitudes
end
