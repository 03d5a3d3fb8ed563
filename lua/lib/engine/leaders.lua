-- The best k of a stream of records. Ties go to the newer record, then the smaller key.
-- A board lists them, best first, as [key, score, timestamp].
local order = require("lib.engine.order")

local leaders = {}

local KEY, SCORE, TIME, ROW = 1, 2, 3, 4

-- With `sign` -1 the order is reversed in full, ties too; scores then arrive negated.
function leaders.new(limit, sign)
  return { limit = limit, sign = sign, floor = -math.huge }
end

local function wins_tie(board, time, key, rival)
  if time ~= rival[TIME] then return (time > rival[TIME]) == (board.sign > 0) end
  return order.before(key, rival[KEY]) == (board.sign > 0)
end

function leaders.would_take(board, score, time, key)
  local last = board[board.limit]
  if not last or score > last[SCORE] then return true end
  return score == last[SCORE] and wins_tie(board, time, key, last)
end

-- Adds a record that `would_take` accepts, as it does any with a score above the floor.
function leaders.add(board, score, time, key)
  local limit, low, high = board.limit, 1, #board + 1
  if high > limit then high, board[limit] = limit, nil end
  while low < high do
    local middle = (low + high - (low + high) % 2) / 2
    local rival = board[middle][SCORE]
    if score > rival or (score == rival and wins_tie(board, time, key, board[middle])) then
      high = middle
    else
      low = middle + 1
    end
  end
  table.insert(board, low, { key, score, time, false })
  if board[limit] then board.floor = board[limit][SCORE] end
end

-- The leaders as [key, score, timestamp, row], best first. False if the rows pass `most_bytes`.
function leaders.with_rows(board, tbl, most_bytes)
  local found, left = {}, most_bytes or math.huge
  for i = 1, #board do
    local row = redis.call("HGET", tbl.rows, board[i][KEY])
    found[i], board[i][ROW], left = board[i], row, left - #(row or "")
    if left < 0 then return false end
  end
  return found
end

return leaders
