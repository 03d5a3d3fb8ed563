-- Adds a rank index to a filled table, one chunk a call. Writes keep it up from the first call.
-- args.columns: the cells that rank a row (see lib/engine/decay.lua)
-- Returns whether there is more to do.
-- traits: bookkeeping
local call = require("lib.engine.call")
local next_page = require("lib.engine.next_page")
local put = require("lib.engine.put")
local rank_upkeep = require("lib.engine.rank_upkeep")
local ranks = require("lib.engine.ranks")

local CHUNK, MOST_INDEXES = 500, 255

return function(tbl, args)
  if tbl.absent then return false end
  local head, id = put.head(tbl), ranks.find(tbl, args.columns)
  local position = not id and "0" or ranks.scan(tbl, id)
  if not position then return false end
  if not id then
    id = #head.ranks + 1
    if id > MOST_INDEXES then call.refuse("too_many_indexes", MOST_INDEXES) end
    head.ranks[id] = args.columns
  end
  local following, found = next_page(tbl.rows, position, CHUNK)
  for i = 1, #found, 2 do
    local key = found[i]
    if key ~= "" then rank_upkeep.move(tbl, id, key, nil, cmsgpack.unpack(found[i + 1])) end
  end
  local building = head.building or {}
  building[ranks.name(args.columns)] = following ~= "0" and following or nil
  head.building = next(building) and building
  return following ~= "0"
end
