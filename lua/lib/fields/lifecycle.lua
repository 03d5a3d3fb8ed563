-- Whether a record has earned promotion, or may be forgotten. `rules` holds:
--   tier            the cell, and the cell that an absent one stands for
--   created         cells that may say when the record was made, before #created
--   importance      `decay` (columns, curve, pressure), or a `cell`; with `recency`, a timestamp
--   trust, belief   the field and initial value of the confidence to promote by, and to forget by
--   promote         accesses, confidence and age, which must all be reached
--   forget          idle, floor, evidence and ceiling
local call = require("lib.engine.call")
local decay = require("lib.engine.decay")

local lifecycle = {}

lifecycle.EPISODIC = "sepisodic"
lifecycle.SEMANTIC = "ssemantic"

local RECENCY_SECONDS = 172800

-- The value of a number, or the position of a date or a time.
local function magnitude(cell)
  if type(cell) ~= "string" then return cell end
  return tonumber(cell:match("^[idt](%S+)") or "")
end

function lifecycle.tier(cells, rules)
  local tier = cells[rules.tier.cell] or rules.tier.default
  return (tier == "n" or tier == "s") and lifecycle.EPISODIC or tier
end

local function created(cells, rules)
  for _, name in ipairs(rules.created) do
    local time = magnitude(cells[name])
    if time then return time end
  end
  return cells["#created"]
end

function lifecycle.importance(cells, rules)
  local rule = rules.importance
  if rule.decay then
    local time, base, confidence = decay.inputs(cells, rule.decay.columns)
    return base * decay.factor(rule.decay.curve, call.now)(time, confidence)
      + decay.rhythm(nil, rule.decay.pressure, call.now)(cells)
  end
  local value = magnitude(cells[rule.cell]) or 0
  if not rule.recency then return value end
  return math.min(math.max(1 - (call.now - value) / RECENCY_SECONDS, 0), 1)
end

function lifecycle.may_promote(cells, rules)
  local trust, rule = rules.trust, rules.promote
  return lifecycle.tier(cells, rules) == lifecycle.EPISODIC
    and (cells["#accesses"] or 0) >= rule.accesses
    and (cells[trust.field] or trust.initial) >= rule.confidence
    and created(cells, rules) <= call.now - rule.age
end

-- Whether enough evidence has spoken against the record.
function lifecycle.is_refuted(cells, rules)
  local belief, rule = rules.belief, rules.forget
  if not belief or lifecycle.tier(cells, rules) == lifecycle.SEMANTIC then return false end
  local evidence = (cells[belief.field .. "#for"] or 0) + (cells[belief.field .. "#against"] or 0)
  return evidence >= rule.evidence and (cells[belief.field] or belief.initial) < rule.ceiling
end

function lifecycle.is_idle(cells, rules)
  local used = cells["#accessed"] or created(cells, rules)
  return math.max(used, cells["#restored"] or used) < call.now - rules.forget.idle
end

function lifecycle.may_forget(cells, rules)
  return lifecycle.tier(cells, rules) ~= lifecycle.SEMANTIC and lifecycle.is_idle(cells, rules)
    and (lifecycle.importance(cells, rules) < rules.forget.floor
      or lifecycle.is_refuted(cells, rules))
end

return lifecycle
