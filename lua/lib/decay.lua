-- The decay formula. Its twin is rust/core/src/decay.rs.
local call = require("lib.call")

local decay = {}

-- Stands for the confidence of a record that has had no evidence.
decay.UNTOUCHED = -1

local DAY, MIN_AGE = 86400, 0.01

-- Returns f(timestamp, confidence), the factor on the base score. `curve` holds rate, strength
-- and initial. Confidence bends the curve only from the first day on.
function decay.factor(curve)
  local now, rate, pull, initial = call.now, curve.rate, 2 * curve.strength, curve.initial
  return function(timestamp, confidence)
    local age = (now - timestamp) / DAY
    if age < MIN_AGE then age = MIN_AGE end
    if age <= 1 or confidence < 0 then return age ^ -rate end
    return age ^ -(rate * 2 ^ (pull * (initial - confidence)))
  end
end

-- A finite float, int or Decimal cell as a number, else 1.
local function base_score(cell)
  if type(cell) == "string" then cell = tonumber(cell:match("^[id](.*)") or "") end
  if cell and cell - cell == 0 then return cell end
  return 1
end

-- What ranks a row: timestamp, base, confidence, and the interval in which every gate is open.
-- `columns` names the cells: time, base, confidence, then the validity fields.
function decay.inputs(cells, columns)
  local from, to = -math.huge, math.huge
  for i = 4, #columns do
    local start = cells[columns[i]]
    if type(start) == "number" and start > from then from = start end
    to = math.min(to, cells[columns[i] .. "#until"] or to)
  end
  local timestamp, confidence = cells[columns[1]], cells[columns[3]]
  return type(timestamp) == "number" and timestamp or cells["#created"],
    base_score(cells[columns[2]]),
    type(confidence) == "number" and confidence or decay.UNTOUCHED,
    from, to
end

return decay
