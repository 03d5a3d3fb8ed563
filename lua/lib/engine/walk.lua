-- The exact top k by decayed score, without a scan.
--
-- Within a class, a score is at most the class's best base times the factor at the record's
-- age, and that bound only falls along the class. The walk always reads on in the class with the
-- best bound, and stops when no bound can beat the k-th score.
local call = require("lib.engine.call")
local decay = require("lib.engine.decay")
local leaders = require("lib.engine.leaders")
local order = require("lib.engine.order")
local ranks = require("lib.engine.ranks")

local DIRECTORY_PAGE, FIRST_PAGE, LARGEST_PAGE = 16, 4, 256
local HOPELESS = -1e999

-- The classes of a page of the directory in which something may reach the board.
local function read_classes(query, factor, floor, page)
  local classes, as_of, is_top = {}, query.as_of, query.sign > 0
  for i = 1, #page do
    local oldest, newest, low, high, least_trust, most_trust, last_end =
      struct.unpack(ranks.CEILINGS, page[i], ranks.CLASS_END + 1)
    local base = is_top and high or -low
    -- Age shrinks a score towards zero, which helps a negative one.
    local newest_first = base > 0 or (base == 0 and is_top)
    local confidence = (base > 0) == (query.curve.strength >= 0) and most_trust or least_trust
    local bound = base * factor(newest_first and newest or oldest, confidence)
    if bound >= floor and not (as_of and last_end <= as_of) then
      classes[#classes + 1] = {
        entry = page[i], base = base, confidence = confidence, newest_first = newest_first,
        bound = bound, page_size = FIRST_PAGE,
      }
    end
  end
  return classes
end

-- Offers the class's next records to the board, and lowers its bound. Returns how many it read.
local function read_on(tbl, query, factor, board, class)
  local size = class.page_size
  local read_page = class.newest_first and order.ascending or order.descending
  local page = read_page(tbl, "r" .. class.entry:sub(2, ranks.CLASS_END), size, class.last)
  local as_of, sign, accept, read = query.as_of, query.sign, query.accept, struct.unpack
  local last_time, lost_tie
  for i = 1, #page do
    local member = page[i]
    local key_end = #member - ranks.INPUTS_BYTES - 1
    local time, base, confidence, from, to = read(ranks.INPUTS, member, key_end + 2)
    local score = sign * base * factor(time, confidence)
    last_time, lost_tie = time, false
    if score >= board.floor and (not as_of or (from <= as_of and as_of < to)) then
      local key = member:sub(ranks.KEY_START, key_end)
      lost_tie = score == board.floor and not leaders.would_take(board, score, time, key)
      if not lost_tie and (not accept or accept(key)) then leaders.add(board, score, time, key) end
    end
  end
  local bound = #page == size and class.base * factor(last_time, class.confidence)
  -- If the class runs in the order that breaks ties, the rest would lose theirs too.
  if lost_tie and bound == board.floor and class.newest_first == (sign > 0) then bound = false end
  class.bound, class.last = bound or HOPELESS, page[#page]
  if size < LARGEST_PAGE then class.page_size = size * 2 end
  return #page
end

local function most_promising(classes, floor)
  local best, bound = nil, HOPELESS
  for i = 1, #classes do
    if classes[i].bound > bound then best, bound = classes[i], classes[i].bound end
  end
  return bound >= floor and best
end

-- Whether no class after this directory member can reach the board.
local function rest_is_hopeless(tbl, query, board, member)
  local _, _, _, base = struct.unpack(ranks.CEILINGS, member, ranks.CLASS_END + 1)
  local most = decay.most(query.curve, call.now, tbl.head.newest or call.now)
  return math.max(base, 0) * ranks.BASE_SPREAD * most < board.floor
end

-- Walks the classes whose directory members have the prefix. Returns what is left of the budget.
local function walk_part(tbl, query, factor, board, prefix, budget)
  local read_page, last = query.sign > 0 and order.ascending or order.descending, nil
  repeat
    local page = read_page(tbl, prefix, DIRECTORY_PAGE, last)
    local classes = read_classes(query, factor, board.floor, page)
    local class = most_promising(classes, board.floor)
    while class do
      budget = budget - read_on(tbl, query, factor, board, class)
      if budget < 0 then return budget end
      class = most_promising(classes, board.floor)
    end
    last = page[DIRECTORY_PAGE]
  until not last or (query.sign > 0 and rest_is_hopeless(tbl, query, board, last))
  return budget
end

-- Whether any record ends after that time.
local function any_ends_later(tbl, id, time)
  local _, after = order.up_to("c" .. id, time)
  return order.ascending(tbl, "c" .. id, "1", after:sub(2))[1]
end

-- `query`: columns, curve, limit, sign (-1 for the lowest scores), and optionally as_of,
-- accept(key) and budget. Returns the board, or nil after more than `budget` records.
return function(tbl, query)
  local id, budget = ranks.id(tbl, query.columns), query.budget or math.huge
  local factor, board = decay.factor(query.curve, call.now), leaders.new(query.limit, query.sign)
  budget = walk_part(tbl, query, factor, board, "d" .. id .. string.char(ranks.OPEN), budget)
  if budget >= 0 and (not query.as_of or any_ends_later(tbl, id, query.as_of)) then
    budget = walk_part(tbl, query, factor, board, "d" .. id .. string.char(ranks.ENDING), budget)
  end
  return budget >= 0 and board or nil
end
