-- One page of the records that lack vectors.
-- args.field: names the space
-- args.keys: if given, look at these records only
-- args.after: otherwise, the key after which the page starts
-- args.limit: the most records on that page
-- Returns [key, pieces that it has, text cell, speaker cell or ""] for each. Long texts make the
-- page shorter.
local order = require("lib.engine.order")
local rows = require("lib.engine.rows")
local vectors = require("lib.engine.vectors")

local MOST_BYTES = 2 ^ 21

local function listed(tbl, space, args)
  local prefix = vectors.waiting_prefix(space)
  local keys = order.ascending(tbl, prefix, args.limit, args.after and prefix .. args.after)
  for i, member in ipairs(keys) do keys[i] = member:sub(#prefix + 1) end
  return keys
end

return function(tbl, args)
  local space, page, bytes = tbl.head.spaces and tbl.head.spaces[args.field], {}, 0
  for _, key in ipairs(space and (args.keys or listed(tbl, space, args)) or {}) do
    local cells = rows.get(tbl, key)
    if vectors.waiting_member(space, key, cells) then
      local pointer, text = vectors.pointer(space, cells) or space.id, cells[space.sources[1]]
      local pieces = math.floor((#pointer - vectors.ID) / vectors.ADDRESS)
      page[#page + 1] = { key, pieces, text, cells[space.sources[2]] or "" }
      bytes = bytes + #text
      if bytes >= MOST_BYTES then break end
    end
  end
  return page
end
