-- The times at which an entry was said besides its `at`. The cell #said has them as doubles.

local sayings = {}

local MOST = 1000

local function times_of(cells)
  local packed, times = cells["#said"] or "", {}
  for at = 1, #packed, 8 do times[#times + 1] = struct.unpack(">d", packed, at) end
  return times
end

local function store(cells, times)
  table.sort(times)
  -- The first one stays, since it says from when the fact is known.
  if #times > MOST then table.remove(times, 2) end
  cells["#said"] = times[1] and struct.pack(">" .. ("d"):rep(#times), unpack(times))
end

function sayings.latest(cells)
  local packed = cells["#said"]
  return math.max(cells.at, packed and struct.unpack(">d", packed, #packed - 7) or cells.at)
end

-- Notes one more. With `leads`, it becomes the entry's `at`.
function sayings.add(cells, time, leads)
  if time == cells.at then return end
  local times = {}
  for _, other in ipairs(times_of(cells)) do
    if other ~= time then times[#times + 1] = other end
  end
  if leads then cells.at, time = time, cells.at end
  times[#times + 1] = time
  store(cells, times)
end

-- Keeps those between two times.
function sayings.narrow(cells, after, before)
  local times = {}
  for _, time in ipairs(times_of(cells)) do
    if after < time and time < before and time ~= cells.at then times[#times + 1] = time end
  end
  store(cells, times)
end

-- Takes out those in a span, with `at`. Returns false, and changes nothing, if none would be left.
function sayings.leave_out(cells, first, last)
  local times, kept = times_of(cells), {}
  times[#times + 1] = cells.at
  table.sort(times)
  for _, time in ipairs(times) do
    if time < first or time > last then kept[#kept + 1] = time end
  end
  if not kept[1] then return false end
  if first <= cells.at and cells.at <= last then cells.at = cells.key and kept[1] or kept[#kept] end
  store(cells, kept)
  sayings.narrow(cells, -math.huge, math.huge)
  return true
end

return sayings
