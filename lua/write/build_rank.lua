-- Adds a rank index to a filled table, one chunk a call. Writes keep it up from the first call.
-- args.columns: the cells that rank a row (see lib/decay.lua)
-- Returns whether there is more to do.
local call = require("lib.call")
local next_page = require("lib.next_page")
local put = require("lib.put")
local ranks = require("lib.ranks")
local update_rank = require("lib.rank_upkeep")

local CHUNK, MOST_INDEXES = "500", 255

return function(tbl, args)
  if tbl.absent then return false end
  local all, rank = put.head(tbl).ranks, ranks.find(tbl, args.columns)
  if not rank then
    if #all == MOST_INDEXES then call.refuse("too_many_indexes", MOST_INDEXES) end
    rank = { id = string.char(#all + 1), columns = args.columns, scan = "0" }
    all[#all + 1] = rank
  end
  if not rank.scan then return false end
  local position, found = next_page(tbl.rows, rank.scan, "COUNT", CHUNK)
  for i = 1, #found, 2 do
    if found[i] ~= "" then update_rank(tbl, rank, found[i], nil, cmsgpack.unpack(found[i + 1])) end
  end
  rank.scan = position ~= "0" and position or nil
  return rank.scan ~= nil
end
