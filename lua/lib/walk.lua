-- The exact top k by decayed score, without a scan.
--
-- Within a class, a score is at most the class's best base times the factor at the record's
-- age. That bound only falls along the class, so the walk leaves a class as soon as the bound
-- cannot beat the k-th score, and never enters a class whose first bound cannot.
local call = require("lib.call")
local decay = require("lib.decay")
local leaders = require("lib.leaders")
local order = require("lib.order")
local ranks = require("lib.ranks")

local DIRECTORY_PAGE, FIRST_PAGE, LARGEST_PAGE = "48", 6, 384

-- What a directory member says of its class, or nil if all of it closed by `as_of`.
local function read_class(query, factor, member)
  local oldest, newest, low, high, doubt, trust, last_end =
    struct.unpack(ranks.CEILINGS, member, ranks.CLASS_END + 1)
  if query.as_of and last_end <= query.as_of then return nil end
  local base = query.sign > 0 and high or -low
  -- Age shrinks a score towards zero, which helps a negative one.
  local newest_first = base > 0 or (base == 0 and query.sign > 0)
  local confidence = (base > 0) == (query.curve.strength >= 0) and trust or doubt
  return {
    member = member, base = base, confidence = confidence, newest_first = newest_first,
    bound = base * factor(newest_first and newest or oldest, confidence),
  }
end

-- Offers the class's records to the board, best bound first. Returns how many it read.
local function visit(tbl, query, factor, board, class, budget)
  local prefix = "r" .. class.member:sub(2, ranks.CLASS_END)
  local read_page = class.newest_first and order.ascending or order.descending
  local ties_only_worsen = class.newest_first == (query.sign > 0)
  local as_of, sign, accept = query.as_of, query.sign, query.accept
  local size, read, last = FIRST_PAGE, 0, nil
  repeat
    local page = read_page(tbl, prefix, size, last)
    read = read + #page
    for i = 1, #page do
      last = page[i]
      local key_end = #last - ranks.INPUTS_BYTES - 1
      local time, base, confidence, from, to = struct.unpack(ranks.INPUTS, last, key_end + 2)
      local score = sign * base * factor(time, confidence)
      if score < board.floor then
        if class.base * factor(time, class.confidence) < board.floor then return read end
      else
        local key = last:sub(ranks.KEY_START, key_end)
        if not leaders.would_take(board, score, time, key) then
          if ties_only_worsen and class.base * factor(time, class.confidence) <= board.floor then
            return read
          end
        elseif (not as_of or (from <= as_of and as_of < to)) and (not accept or accept(key)) then
          leaders.add(board, score, time, key)
        end
      end
    end
    local exhausted = #page < size
    size = math.min(size * 4, LARGEST_PAGE)
  until exhausted or read > budget
  return read
end

-- Whether no class after this directory member can reach the board, at any age.
local function rest_is_hopeless(factor, board, member)
  local _, _, _, base = struct.unpack(ranks.CEILINGS, member, ranks.CLASS_END + 1)
  return math.max(base, 0) * ranks.BASE_SPREAD * factor(call.now, decay.UNTOUCHED) < board.floor
end

local function by_bound(a, b) return a.bound > b.bound end

-- `query`: columns, curve, limit, sign (-1 for the lowest scores), and optionally as_of,
-- accept(key) and budget. Returns the board, or nil after more than `budget` records.
return function(tbl, query)
  local directory = "d" .. ranks.id(tbl, query.columns)
  local read_page = query.sign > 0 and order.ascending or order.descending
  local factor, board = decay.factor(query.curve, call.now), leaders.new(query.limit, query.sign)
  local budget, last = query.budget or math.huge, nil
  repeat
    local page, classes = read_page(tbl, directory, DIRECTORY_PAGE, last), {}
    for _, member in ipairs(page) do classes[#classes + 1] = read_class(query, factor, member) end
    table.sort(classes, by_bound)
    for _, class in ipairs(classes) do
      if class.bound < board.floor then break end
      budget = budget - visit(tbl, query, factor, board, class, budget)
      if budget < 0 then return nil end
    end
    last = page[#page]
  until not last or (query.sign > 0 and rest_is_hopeless(factor, board, last))
  return board
end
