-- Closes a record's open prediction with its error.
-- args.key: the record
-- args.optional: do nothing if it is not stored
-- args.predicted: if given, the cell that the error was worked out from; no other is closed
-- args.error: how wrong the prediction was
-- args.mode: the cell that says how it was resolved
-- args.ledger: the cell that ranks the error
-- args.signals: the arguments of write/signal.lua for each confidence that the error lowers
-- Returns confidence field -> new value, or false if no such prediction was open.
local call = require("lib.engine.call")
local events = require("lib.streams.events")
local rows = require("lib.engine.rows")
local signal = require("write.signal")

return function(tbl, args)
  local cells = rows.require(tbl, args.key, args.optional)
  local predicted = cells and not cells["#resolution"] and cells["#predicted"]
  if not predicted or predicted ~= (args.predicted or predicted) then return false end
  cells["#resolution"], cells["#resolved_at"] = args.mode, call.now
  cells["#error"], cells[args.ledger] = args.error, args.error
  rows.put(tbl, args.key, cells)
  local confidences = {}
  for _, rule in ipairs(args.signals) do
    rule.key = args.key
    confidences[rule.field] = signal(tbl, rule)
  end
  events.about(tbl, args.key, rows.get(tbl, args.key), "prediction_resolved",
    { prediction_error = args.error, resolution_mode = args.mode })
  return confidences
end
