-- Takes a record out of a table, with all that refers to it.
local edges = require("lib.edges")
local events = require("lib.events")
local rows = require("lib.rows")
local staged = require("lib.staged")
local timeline = require("lib.timeline")
local validity = require("lib.validity")

-- Returns the edges that the record had. `cause` says why, unless its user deleted it.
return function(tbl, key, cells, cause)
  events.about(tbl, key, cells, "delete", cause and { cause = "s" .. cause })
  -- An evicted entry may come back, and must not revive what it replaced meanwhile.
  if cause ~= "cap" and (cells["#amends"] or cells["#amenders"]) then
    require("lib.amendments").remove(tbl, key, cells)
  end
  timeline.unlink(tbl, key, cells)
  validity.repoint(tbl, cells, key, nil)
  validity.pass_identities(tbl, cells, key, nil)
  staged.take(tbl, key)
  rows.put(tbl, key, nil)
  return edges.detach(tbl, key)
end
