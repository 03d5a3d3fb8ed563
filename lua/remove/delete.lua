-- Deletes a record for good, with its state, its edges and any tombstone.
-- args.key: the record
-- args.bar: whether to keep a hash of the key, which stops a replayed message from returning
-- args.may_wait: whether it may be left for another script
-- Returns "row" or "tombstone" for what it found, else false; or "later".
local edges = require("lib.fields.edges")
local followers = require("lib.followers")
local forgotten = require("lib.engine.forgotten")
local pace = require("lib.engine.pace")
local rows = require("lib.engine.rows")
local tombstones = require("lib.engine.tombstones")

return function(tbl, args)
  if args.may_wait then
    if pace.is_spent() then return "later" end
    pace.count(tbl.rows, args.key)
    pace.count(tbl.side, "t" .. args.key)
  end
  local buried, cells = tombstones.purge(tbl, args.key), rows.get(tbl, args.key)
  -- A key can be linked while no record has it.
  if cells then followers.remove(tbl, args.key, cells) else edges.detach(tbl, args.key) end
  if not (cells or buried) then return false end
  if buried then followers.deleted(tbl, args.key, cmsgpack.unpack(buried.row)) end
  if args.bar then forgotten.note(tbl, args.key, cells or cmsgpack.unpack(buried.row)) end
  return cells and "row" or "tombstone"
end
