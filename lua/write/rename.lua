-- Moves a record, with all its state, to another key in the same table.
-- args.key: the record
-- args.to: its new key, which must be free
local call = require("lib.engine.call")
local edges = require("lib.fields.edges")
local rows = require("lib.engine.rows")
local staged = require("lib.fields.staged")
local validity = require("lib.fields.validity")

return function(tbl, args)
  local old, new = args.key, args.to
  local cells = rows.require(tbl, old)
  if rows.get(tbl, new) then call.refuse("key_taken", new) end
  rows.put(tbl, old, nil)
  rows.put(tbl, new, cells)
  validity.repoint(tbl, cells, old, new)
  validity.pass_identities(tbl, cells, old, new)
  staged.move(tbl, old, new)
  for _, edge in ipairs(edges.detach(tbl, old)) do
    local source, target = edge[2] == old and new or edge[2], edge[3] == old and new or edge[3]
    if source ~= target then edges.set(tbl, edge[1], source, { [target] = edge[4] }) end
  end
end
