-- Gives a claim its entry in a bank. One that the bank has evicted or forgotten stays away.
-- args.key: the entry's id
-- args.cells: the entry, if it is new. One that is stored keeps what it has learnt
-- args.uncertain: whether the claim is disputed
local call = require("lib.call")
local rows = require("lib.rows")

return function(tbl, args)
  local key = args.key
  local cells = rows.get(tbl, key)
  if not cells then
    local marks = redis.call("HMGET", tbl.side, "t" .. key, "f" .. redis.sha1hex(key))
    if marks[1] or marks[2] then return end
    cells = rows.new(tbl)
    for name, cell in pairs(args.cells) do cells[name] = cell end
    cells.validity = math.min(cells.at, call.now)
    cells.relevance = cells.validity
  end
  cells["metadata.uncertain"] = args.uncertain and "T" or nil
  rows.put(tbl, key, cells)
end
