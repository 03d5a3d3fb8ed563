-- Deletes a record for good, with its state, its edges and any tombstone.
-- args.key: the record
-- args.bar: whether to keep a hash of the key, which stops a replayed message from returning
-- args.may_wait: whether it may be left for another script
-- Returns "row" or "tombstone" for what it found, else false; or "later".
local edges = require("lib.edges")
local pace = require("lib.pace")
local remove = require("lib.removal")
local rows = require("lib.rows")
local tombstones = require("lib.tombstones")
local traces = require("lib.traces")

return function(tbl, args)
  if args.may_wait then
    if pace.is_spent() then return "later" end
    pace.count(tbl.rows, args.key)
    pace.count(tbl.side, "t" .. args.key)
  end
  local stone, cells = tombstones.purge(tbl, args.key), rows.get(tbl, args.key)
  -- A key can be linked while no record has it.
  if cells then remove(tbl, args.key, cells) else edges.detach(tbl, args.key) end
  if not (cells or stone) then return false end
  if stone then require("lib.amendments").remove(tbl, args.key, cmsgpack.unpack(stone.row)) end
  if args.bar then traces.forget(tbl, args.key, cells or cmsgpack.unpack(stone.row)) end
  return cells and "row" or "tombstone"
end
