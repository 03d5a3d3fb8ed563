-- Adds terms to a sketch.
-- args.field: the sketch field
-- args.kind: "bits" or "counts"
-- args.shape: its shape, if this is its first write (see lib/fields/sketch.lua)
-- args.digests: of the distinct terms, joined
local put = require("lib.engine.put")
local sketch = require("lib.fields.sketch")

return function(tbl, args)
  local kind = sketch.KINDS[args.kind]
  local shape = sketch.shape(tbl, args) or sketch.create(tbl, args)
  for name, chunk in pairs(sketch.each_place(tbl, args, shape, kind.add)) do
    put.side(tbl, name, kind.encode(chunk))
  end
end
