-- The decay formula. Its twin is rust/core/src/decay.rs.

local decay = {}

-- Stands for the confidence of a record that has had no evidence.
decay.UNTOUCHED = -1
-- The end of a record that stays valid: infinity.
decay.NEVER = 1e999

-- Places in a list of columns. The validity fields follow.
decay.TIME = 1
decay.BASE = 2
decay.CONFIDENCE = 3

local DAY, MIN_AGE = 86400, 0.01

-- Returns f(timestamp, confidence), the factor on the base score. `curve` holds rate, strength
-- and initial. Confidence bends the curve only from the first day on.
function decay.factor(curve, now)
  local rate, pull, initial = curve.rate, 2 * curve.strength, curve.initial
  return function(timestamp, confidence)
    local age = (now - timestamp) / DAY
    if age < MIN_AGE then age = MIN_AGE end
    if age <= 1 or confidence < 0 then return age ^ -rate end
    return age ^ -(rate * 2 ^ (pull * (initial - confidence)))
  end
end

-- The most that the factor can be for a record no newer than `timestamp`, at any confidence.
function decay.most(curve, now, timestamp)
  return math.min(math.max((now - timestamp) / DAY, MIN_AGE), 1) ^ -curve.rate
end

-- Returns f(cells), what a row's cycles and pressure add to its score.
function decay.rhythm(cycles, pressure, now)
  local heights = {}
  for i, cycle in ipairs(cycles or {}) do
    heights[i] = math.cos(2 * math.pi * (now - cycle.phase) / cycle.period)
  end
  return function(cells)
    local added = 0
    for i = 1, #heights do
      added = added + (cells[cycles[i].cell] or cycles[i].amplitude) * heights[i]
    end
    if not pressure then return added end
    return added + pressure.rate * math.max((now - (cells[pressure.cell] or now)) / DAY, 0)
  end
end

-- What ranks a row: timestamp, base, confidence, and the interval in which every gate is open.
-- `columns` names the cells: time, base, confidence, then the validity fields. A boolean cell may
-- stand among those: while it is true, the gate is never open.
-- The base is a finite float, int or Decimal, else 1.
-- A row's #lift slows its decay as that much more confidence would.
function decay.inputs(cells, columns)
  local type, from, to = type, -decay.NEVER, decay.NEVER
  for i = decay.CONFIDENCE + 1, #columns do
    local start, ends = cells[columns[i]], cells[columns[i] .. "#until"]
    if type(start) == "number" and start > from then from = start end
    if start == "T" then ends = -decay.NEVER end
    if ends and ends < to then to = ends end
  end
  local timestamp, base = cells[columns[decay.TIME]], cells[columns[decay.BASE]]
  local confidence = cells[columns[decay.CONFIDENCE]]
  if type(base) == "string" then base = tonumber(base:match("^[id](.*)") or "") end
  return type(timestamp) == "number" and timestamp or cells["#created"],
    base and base - base == 0 and base or 1,
    type(confidence) == "number" and confidence + (cells["#lift"] or 0) or decay.UNTOUCHED,
    from, to
end

return decay
