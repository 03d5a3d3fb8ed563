-- The layout of a rank index, and how to find the one that a query needs.
--
--   "r" id class time key \0 inputs    a record; within a class newest first, then by key
--   "d" id class ceilings              the directory: what bounds the scores in a class
--   "c" id until key                   a record whose validity ends
--
-- A class is whether validity ends, an eighth of an octave of base score (highest first), and a
-- quarter of confidence. Records without evidence have classes of their own, since their ceiling
-- is exact. The classes that end come after all others, so that a walk can pass them at once.
-- Classes that differ only in their last byte, the confidence, are a family.
--
-- `head.ranks` lists the columns of each index, and an index's id is its place there.
-- `head.building` maps the name of an incomplete one to where its scan goes on.
-- `head.newest` is at least the time of every record in any of them.
local call = require("lib.engine.call")

local ranks = {}

ranks.OPEN = 0 -- the first byte of a class
ranks.ENDING = 1
ranks.CLASS_END = 6 -- its last byte, in a record or directory member
ranks.KEY_START = 15
ranks.ENDING_KEY_START = 11 -- in a "c" member
ranks.INPUTS = ">ddddd" -- as decay.inputs returns them
ranks.INPUTS_BYTES = 40
ranks.CEILINGS = ">ddddddd" -- least and most of time, base and confidence; the latest end
ranks.BASE_SPREAD = 1 + 1 / 8 -- the most that two bases in one class differ by

function ranks.name(columns)
  return table.concat(columns, " ")
end

function ranks.find(tbl, columns)
  local name, all = ranks.name(columns), tbl.head.ranks
  for id = 1, #all do
    if ranks.name(all[id]) == name then return id end
  end
end

-- Where the scan that builds an index goes on, or nil if it is complete.
function ranks.scan(tbl, id)
  return tbl.head.building and tbl.head.building[ranks.name(tbl.head.ranks[id])]
end

-- The id of the complete index over `columns`, as a byte. If there is none, the client builds it.
function ranks.id(tbl, columns)
  if tbl.absent then return "\0" end
  local id = ranks.find(tbl, columns)
  if not id or ranks.scan(tbl, id) then call.refuse("unindexed", columns) end
  return string.char(id)
end

return ranks
