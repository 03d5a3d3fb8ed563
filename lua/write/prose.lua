-- Stores a language model's wording of a mental model, in the side hash's field "models".
-- Its entries get the cell #worded, so that all prose is dropped if one goes or is edited.
-- args.name: the model
-- args.prose: the text, and the fingerprint of the lines that it stands for
-- args.sources: the ids of its entries
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")

return function(tbl, args)
  for _, key in ipairs(args.sources) do
    local cells = rows.require(tbl, key)
    cells["#worded"] = 1
    rows.put(tbl, key, cells)
  end
  local packed = put.read(tbl.side, "models")
  local models = packed and cmsgpack.unpack(packed) or {}
  models[args.name] = args.prose
  put.side(tbl, "models", cmsgpack.pack(models))
end
