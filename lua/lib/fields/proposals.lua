-- Records that were surfaced unasked, and wait for an outcome. The cell #proposals maps each
-- label to its time. The index holds "p" label \0 time key, which orders a label's proposals.
local order = require("lib.engine.order")
local put = require("lib.engine.put")

local proposals = {}

function proposals.prefix(label)
  return "p" .. label .. "\0"
end

function proposals.of(cells)
  local packed = cells and cells["#proposals"]
  return packed and cmsgpack.unpack(packed) or {}
end

-- Sets the time of a label's proposal, or drops it if `time` is nil. Returns the old time.
function proposals.set(cells, label, time)
  local times = proposals.of(cells)
  local old = times[label]
  times[label] = time
  cells["#proposals"] = next(times) and cmsgpack.pack(times) or nil
  return old
end

-- Keeps the index in step with a row. `before` and `after` are nil where it does not exist.
function proposals.reindex(tbl, key, before, after)
  for label, time in pairs(proposals.of(before)) do
    put.remove_member(tbl, proposals.prefix(label) .. order.number(time) .. key)
  end
  for label, time in pairs(proposals.of(after)) do
    put.add_member(tbl, proposals.prefix(label) .. order.number(time) .. key)
  end
end

return proposals
