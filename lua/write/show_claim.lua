-- Gives a claim its entry in a bank. One that the bank has evicted or forgotten stays away.
-- args.key: the entry's id
-- args.cells: the entry, if it is new. One that is stored keeps what it has learnt
-- args.is_restated: whether it has just been said again, which brings an evicted one back
-- args.uncertain: whether the claim is disputed
local forgotten = require("lib.engine.forgotten")
local rows = require("lib.engine.rows")
local timeline = require("lib.bank.timeline")

return function(tbl, args)
  local key = args.key
  if args.is_restated then require("write.restore")(tbl, { key = key, stamp = { "relevance" } }) end
  local cells = rows.get(tbl, key)
  if not cells then
    if forgotten.fate(tbl, key) then return end
    cells = rows.new(tbl, args.cells)
    timeline.begin(cells)
  end
  cells["metadata.uncertain"] = args.uncertain and "T" or nil
  rows.put(tbl, key, cells)
end
