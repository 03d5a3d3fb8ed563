-- Looks terms up in a sketch.
-- args.field: the sketch field
-- args.kind: "bits" or "counts"
-- args.digests: of the terms, joined
-- Returns the lowest value among each term's places; nothing if the sketch is empty.
local sketch = require("lib.fields.sketch")

return function(tbl, args)
  local shape, get, lowest = sketch.shape(tbl, args), sketch.KINDS[args.kind].get, {}
  if not shape then return lowest end
  sketch.each_place(tbl, args, shape, function(chunk, place, term)
    lowest[term] = math.min(lowest[term] or math.huge, get(chunk, place))
  end)
  return lowest
end
