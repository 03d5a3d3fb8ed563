-- The layout of a rank index, and how to find the one that a query needs.
--
--   "r" id class time key \0 inputs    a record; within a class newest first, then by key
--   "d" id class ceilings              the directory: what bounds the scores in a class
--   "c" id until key                   a record whose validity ends
--
-- A class is an eighth of an octave of base score (highest first), a quarter of confidence,
-- and whether validity ends. Records without evidence have classes of their own, since their
-- ceiling is exact. Closed ones do too, so that a walk can pass them all at once.
local call = require("lib.call")

local ranks = {
  CLASS_END = 6, -- the last byte of the class, in a record or directory member
  KEY_START = 15,
  INPUTS = ">ddddd", -- as decay.inputs returns them
  INPUTS_BYTES = 40,
  CEILINGS = ">ddddddd", -- least and most of time, base and confidence; the latest end
  BASE_SPREAD = 1 + 1 / 8, -- the most that two bases in one class differ by
}

function ranks.find(tbl, columns)
  local name = table.concat(columns, " ")
  for _, rank in ipairs(tbl.head.ranks) do
    if table.concat(rank.columns, " ") == name then return rank end
  end
end

-- The id of the complete index over `columns`. If there is none, the client builds it.
function ranks.id(tbl, columns)
  if tbl.absent then return "\0" end
  local rank = ranks.find(tbl, columns)
  if not rank or rank.scan then call.refuse("unindexed", columns) end
  return rank.id
end

return ranks
