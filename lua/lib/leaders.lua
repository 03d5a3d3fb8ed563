-- The best k of a stream of records. Ties go to the newer record, then the smaller key.
local order = require("lib.order")

local leaders = {}

-- With `sign` -1 the order is reversed in full, ties too; scores then arrive negated.
function leaders.new(limit, sign)
  return { limit = limit, sign = sign, floor = -math.huge }
end

local function beats(board, score, time, key, rival)
  if score ~= rival.score then return score > rival.score end
  if time ~= rival.time then return (time > rival.time) == (board.sign > 0) end
  return order.before(key, rival.key) == (board.sign > 0)
end

function leaders.would_take(board, score, time, key)
  local last = board[board.limit]
  return not last or beats(board, score, time, key, last)
end

-- Adds a record that `would_take` accepted.
function leaders.add(board, score, time, key)
  local low, high = 1, #board + 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if beats(board, score, time, key, board[middle]) then high = middle else low = middle + 1 end
  end
  table.insert(board, low, { score = score, time = time, key = key })
  board[board.limit + 1] = nil
  if board[board.limit] then board.floor = board[board.limit].score end
end

-- The leaders as [key, score, timestamp, row], best first.
function leaders.with_rows(board, tbl)
  local found = {}
  for i, leader in ipairs(board) do
    found[i] = { leader.key, leader.score, leader.time, redis.call("HGET", tbl.rows, leader.key) }
  end
  return found
end

return leaders
