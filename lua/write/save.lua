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
local call = require("lib.call")
local put = require("lib.put")
local rows = require("lib.rows")

local NONE = {}

return function(tbl, args)
  local cells = rows.require(tbl, args.key, args.optional or not args.exists)
  if cells and args.exists == false then call.refuse("row_exists", args.key) end
  local op = cells and "update" or "create"
  if not cells then
    if args.optional then return false end
    cells = rows.new(tbl)
    for name, cell in pairs(args.initial or NONE) do cells[name] = cell end
  end
  for name, start in pairs(args.starts or NONE) do
    if (cells[name] or start) ~= start then
      call.refuse("start_conflict", { args.key, cells[name], start })
    end
    cells[name] = start
  end
  for name, cell in pairs(args.fill or NONE) do cells[name] = cells[name] or cell end
  for name, cell in pairs(args.set or NONE) do cells[name] = cell or nil end
  for name, value in pairs(args.declared or NONE) do
    local last = name .. "#declared"
    if cells[last] ~= value then cells[name], cells[last] = value, value end
  end
  for _, name in ipairs(args.stamp or NONE) do cells[name] = call.now end
  for _, name in ipairs(args.stamp_once or NONE) do cells[name] = cells[name] or call.now end
  if args.ttl ~= nil then cells["#expires"] = args.ttl and call.now + args.ttl or nil end
  rows.put(tbl, args.key, cells)
  if args.event then require("lib.events").about(tbl, args.key, cells, op, args.event) end

  if args.most_bytes then
    local size = #put.read(tbl.rows, args.key)
    if size > args.most_bytes then call.refuse("row_too_large", size) end
  end
  local echoed = {}
  for _, name in ipairs(args.echo or NONE) do echoed[name] = cells[name] end
  return echoed
end
