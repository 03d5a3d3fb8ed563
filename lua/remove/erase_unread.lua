-- Deletes the five keys of a table that may be too damaged to load.
-- Returns how many records it held, as far as that can be told.
-- traits: headless
local call = require("lib.engine.call")
local census = require("lib.engine.census")

local function format_of(tbl)
  return cmsgpack.unpack(redis.call("HGET", tbl.side, "head")).format
end

-- This cannot be taken back, so it waits until no table of the call has refused.
local function unlink(tbl)
  redis.call("UNLINK", tbl.rows, tbl.side, tbl.index, tbl.log, tbl.events)
end

return function(tbl)
  local _, format = pcall(format_of, tbl)
  if type(format) == "number" and format > tbl.head.format then
    call.refuse("newer_format", { format, tbl.head.format })
  end
  tbl.finish = unlink
  local is_counted, count = pcall(census.stored, tbl)
  return is_counted and count or 0
end
