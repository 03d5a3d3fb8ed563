-- Lists one chunk of a label's pending proposals, oldest first.
-- args.label: whose proposals
-- args.after: the `position` of the chunk before
-- Returns {found = [key, time] for each, position = nil after the last chunk}.
local order = require("lib.engine.order")
local proposals = require("lib.fields.proposals")
local rows = require("lib.engine.rows")

local CHUNK = 1000

return function(tbl, args)
  local prefix, found = proposals.prefix(args.label), {}
  local members = order.ascending(tbl, prefix, CHUNK, args.after)
  for i, member in ipairs(members) do
    local key = member:sub(#prefix + 9)
    found[i] = { key, proposals.of(rows.get(tbl, key))[args.label] }
  end
  return { found = found, position = members[CHUNK] }
end
