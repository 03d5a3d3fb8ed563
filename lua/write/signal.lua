-- Moves a confidence towards a signal, and counts the evidence.
-- args.key: the record
-- args.optional: do nothing if it is not stored
-- args.field: the confidence field
-- args.signal: from 0 to 1
-- args.initial: the confidence before any evidence
-- args.cap: the evidence count past which each signal weighs the same
-- Returns the new confidence.
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.require(tbl, args.key, args.optional)
  if not cells then return false end
  local field, signal = args.field, args.signal
  local pro, contra = field .. "#for", field .. "#against"
  local evidence = (cells[pro] or 0) + (cells[contra] or 0)
  local confidence = cells[field] or args.initial
  confidence = confidence + (signal - confidence) / (math.min(evidence + 1, args.cap) + 1)
  local counter = signal >= 0.5 and pro or contra
  cells[counter] = (cells[counter] or 0) + 1
  rows.put_confidence(tbl, args.key, cells, field, confidence)
  if tbl.stream then
    require("lib.streams.events").about(tbl, args.key, cells, "confidence_update",
      { field = "s" .. field, signal = signal, new_confidence = confidence })
  end
  return confidence
end
