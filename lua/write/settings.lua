-- Changes some of the settings that a table's head keeps for its clients.
-- args.set: name -> value
local put = require("lib.engine.put")

return function(tbl, args)
  local settings, has_changed = tbl.head.settings or {}, false
  for name, value in pairs(args.set) do
    has_changed = has_changed or settings[name] ~= value
    settings[name] = value
  end
  if not has_changed then return end
  put.head(tbl).settings = settings
  -- The log moves on, so that an export which is under way reads the head again.
  put.log(tbl, "r", "")
end
