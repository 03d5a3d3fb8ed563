-- The exact top k by decayed score, without a scan.
--
-- Within a class, a score is at most the class's best base times the factor at the record's
-- age, and that bound only falls along the class. The walk always reads on in the class with the
-- best bound, and stops when no bound can beat the k-th score.
local call = require("lib.call")
local decay = require("lib.decay")
local leaders = require("lib.leaders")
local order = require("lib.order")
local ranks = require("lib.ranks")

local unpack_numbers = struct.unpack
local CEILINGS, CLASS_END, KEY_START = ranks.CEILINGS, ranks.CLASS_END, ranks.KEY_START
local INPUTS, INPUTS_BYTES = ranks.INPUTS, ranks.INPUTS_BYTES
local DIRECTORY_PAGE, FIRST_PAGE, LARGEST_PAGE = 24, 4, 256
local HOPELESS = -math.huge

-- What a directory member says of its class, or nil if nothing in it can reach the board.
local function read_class(query, factor, board, member)
  local oldest, newest, low, high, doubt, trust, last_end =
    unpack_numbers(CEILINGS, member, CLASS_END + 1)
  if query.as_of and last_end <= query.as_of then return nil end
  local base = query.sign > 0 and high or -low
  -- Age shrinks a score towards zero, which helps a negative one.
  local newest_first = base > 0 or (base == 0 and query.sign > 0)
  local confidence = (base > 0) == (query.curve.strength >= 0) and trust or doubt
  local bound = base * factor(newest_first and newest or oldest, confidence)
  if bound < board.floor then return nil end
  return {
    prefix = "r" .. member:sub(2, CLASS_END), base = base, confidence = confidence,
    newest_first = newest_first, bound = bound, page_size = FIRST_PAGE, last = false,
  }
end

-- Offers the class's next records to the board, and lowers its bound. Returns how many it read.
local function read_on(tbl, query, factor, board, class)
  local read_page = class.newest_first and order.ascending or order.descending
  local page = read_page(tbl, class.prefix, class.page_size, class.last)
  local as_of, sign, accept = query.as_of, query.sign, query.accept
  local last_time, lost_tie
  for i = 1, #page do
    local member = page[i]
    local key_end = #member - INPUTS_BYTES - 1
    local time, base, confidence, from, to = unpack_numbers(INPUTS, member, key_end + 2)
    local score = sign * base * factor(time, confidence)
    last_time, lost_tie = time, false
    if score >= board.floor and (not as_of or (from <= as_of and as_of < to)) then
      local key = member:sub(KEY_START, key_end)
      lost_tie = not leaders.would_take(board, score, time, key)
      if not lost_tie and (not accept or accept(key)) then leaders.add(board, score, time, key) end
    end
  end
  local bound = #page == class.page_size and class.base * factor(last_time, class.confidence)
  -- If the class runs in the order that breaks ties, the rest would lose theirs too.
  if lost_tie and bound == board.floor and class.newest_first == (sign > 0) then bound = false end
  class.bound, class.last = bound or HOPELESS, page[#page]
  class.page_size = math.min(class.page_size * 2, LARGEST_PAGE)
  return #page
end

local function most_promising(classes, floor)
  local best, bound = nil, HOPELESS
  for i = 1, #classes do
    if classes[i].bound > bound then best, bound = classes[i], classes[i].bound end
  end
  return bound >= floor and best
end

-- Whether no class after this directory member can reach the board, at any age.
local function rest_is_hopeless(factor, board, member)
  local _, _, _, base = unpack_numbers(CEILINGS, member, CLASS_END + 1)
  return math.max(base, 0) * ranks.BASE_SPREAD * factor(call.now, decay.UNTOUCHED) < board.floor
end

-- `query`: columns, curve, limit, sign (-1 for the lowest scores), and optionally as_of,
-- accept(key) and budget. Returns the board, or nil after more than `budget` records.
return function(tbl, query)
  local directory = "d" .. ranks.id(tbl, query.columns)
  local read_page = query.sign > 0 and order.ascending or order.descending
  local factor, board = decay.factor(query.curve, call.now), leaders.new(query.limit, query.sign)
  local budget, last = query.budget or math.huge, nil
  repeat
    local page, classes = read_page(tbl, directory, DIRECTORY_PAGE, last), {}
    for i = 1, #page do classes[#classes + 1] = read_class(query, factor, board, page[i]) end
    local class = most_promising(classes, board.floor)
    while class do
      budget = budget - read_on(tbl, query, factor, board, class)
      if budget < 0 then return nil end
      class = most_promising(classes, board.floor)
    end
    last = page[DIRECTORY_PAGE]
  until not last or (query.sign > 0 and rest_is_hopeless(factor, board, last))
  return board
end
