-- Creates a record, or changes some of its cells. State that is not named stays.
-- args.key: the record
-- args.exists: true if it must be stored already, false if it must not be
-- args.optional: do nothing, and refuse nothing, if it is not stored
-- args.set: cell -> value, or false to drop the cell
-- args.initial: cell -> value, for a new record only
-- args.fill: cell -> value, where the cell is absent
-- args.starts: validity field -> start, which a stored record must already have
-- args.declared: cell -> value, set only if it is not the value that the last save declared
-- args.stamp: cells to set to now
-- args.stamp_once: cells to set to now if they are absent
-- args.ttl: seconds to live from now, or false for no expiry; if absent, expiry stays
-- args.most_bytes: the largest that the row may become
-- args.event: if given, the details of an event that tells of the save
-- args.echo: cells to return
-- Returns cell -> value for those, or false if it did nothing.
local call = require("lib.engine.call")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")

local NONE = {}

local function start(key, cells, starts)
  for name, time in pairs(starts) do
    local stored = cells[name] or time
    if stored ~= time then call.refuse("start_conflict", { key, stored, time }) end
    cells[name] = time
  end
end

local function declare(cells, declared)
  for name, value in pairs(declared) do
    local last = name .. "#declared"
    if cells[last] ~= value then cells[name], cells[last] = value, value end
  end
end

local function change(cells, args)
  if args.starts then start(args.key, cells, args.starts) end
  if args.fill then
    for name, cell in pairs(args.fill) do cells[name] = cells[name] or cell end
  end
  if args.set then
    for name, cell in pairs(args.set) do cells[name] = cell or nil end
  end
  if args.declared then declare(cells, args.declared) end
  local stamp, once = args.stamp or NONE, args.stamp_once or NONE
  for i = 1, #stamp do cells[stamp[i]] = call.now end
  for i = 1, #once do cells[once[i]] = cells[once[i]] or call.now end
  if args.ttl ~= nil then cells["#expires"] = args.ttl and call.now + args.ttl or nil end
end

return function(tbl, args)
  local key = args.key
  local stored = rows.require(tbl, key, args.optional or not args.exists)
  if stored and args.exists == false then call.refuse("row_exists", key) end
  if not stored and args.optional then return false end
  local cells = stored or rows.new(tbl, args.initial or {})
  change(cells, args)
  rows.put(tbl, key, cells)
  if args.event then
    local op = stored and "update" or "create"
    require("lib.streams.events").about(tbl, key, cells, op, args.event)
  end

  local size = args.most_bytes and #put.read(tbl.rows, key)
  if size and size > args.most_bytes then call.refuse("row_too_large", size) end
  local echo, echoed = args.echo or NONE, {}
  for i = 1, #echo do echoed[echo[i]] = cells[echo[i]] end
  return echoed
end
