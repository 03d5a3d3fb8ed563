-- Queues events for a table's stream. They are written when the call commits.
--
-- `tbl.stream` is what the model declares: model, name, keep, the field that it is split `by`,
-- and metadata (field -> the cell of a row that lacks it). An event is a map of cells.
-- `keep` is [how many events stay, how many while a group has yet to read them].
-- The index holds "qn" name for each public stream that the registry knows the table by.
local call = require("lib.engine.call")
local put = require("lib.engine.put")

local events = {}

local NONE = {}

local function write(tbl)
  for _, event in ipairs(tbl.emitted) do
    redis.call("XADD", tbl.events, "*", "#stream", event[1], "#n", event[2], "#cells", event[3])
  end
  local keep = tbl.emitted[#tbl.emitted][4]
  if not keep then return end
  local length = keep[1]
  for _, serial in pairs(tbl.head.readers or NONE) do
    length = math.max(length, math.min(tbl.head.events - serial, keep[2]))
  end
  redis.call("XTRIM", tbl.events, "MAXLEN", "~", length)
end

function events.add(tbl, stream, keep, cells)
  local head = put.head(tbl)
  head.events = (head.events or 0) + 1
  tbl.emitted, tbl.on_commit = tbl.emitted or {}, write
  tbl.emitted[#tbl.emitted + 1] = { stream, head.events, cmsgpack.pack(cells), keep }
  if not redis.call("ZSCORE", tbl.index, "qn" .. stream) then
    tbl.unlisted = tbl.unlisted or {}
    tbl.unlisted[stream] = true
  end
end

-- Tells of a record, if its model has a stream. `row` holds its cells, and `details` more cells.
function events.about(tbl, key, row, op, details)
  local declared = tbl.stream
  if not declared then return end
  local cells = {
    model = "s" .. declared.model, pk = "s" .. key, op = "s" .. op, ts = call.now,
    changed_fields = "s",
  }
  for name, default in pairs(declared.metadata) do cells[name] = row[name] or default end
  for name, cell in pairs(details or NONE) do cells[name] = cell end
  local part = row[declared.by]
  part = type(part) == "string" and part:match("^[si](.*)")
  events.add(tbl, part and declared.name .. ":" .. part or declared.name, declared.keep, cells)
end

return events
