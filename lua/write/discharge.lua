-- Resolves the pressure of a record that is no longer believed.
-- args.key: the record; nothing happens if it is not stored
-- args.confidences: confidence field -> its initial value
-- args.below: the pressure resolves if any of them is below this
-- args.stamp: the cells that say when each pressure was resolved
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local cells = rows.get(tbl, args.key)
  for field, initial in pairs(cells and args.confidences or {}) do
    if (cells[field] or initial) < args.below then
      for _, name in ipairs(args.stamp) do cells[name] = call.now end
      return rows.put(tbl, args.key, cells)
    end
  end
end
