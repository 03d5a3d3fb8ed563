-- Writes a candidate's row in the decision log. An accepted row that names its entry is final.
-- args.key: the row
-- args.cells: the decision. Its text_hash must be that of any earlier one
-- Returns whether it was written. A final row notes that it refused another terminal state.
local call = require("lib.engine.call")
local rows = require("lib.engine.rows")

return function(tbl, args)
  local new, cells = args.cells, rows.get(tbl, args.key)
  if cells and cells.text_hash ~= new.text_hash then
    call.refuse("other_text", new.candidate_id:sub(2))
  end
  if cells and cells.state == "saccept" and cells.entry_id ~= "s" then
    if new.state ~= "spending" then
      cells.detail_code = "sterminal_conflict_refused"
      rows.put(tbl, args.key, cells)
    end
    return false
  end
  cells = cells or rows.new(tbl, {})
  for name, cell in pairs(new) do cells[name] = cell end
  cells.written_at = call.now
  rows.put(tbl, args.key, cells)
  return true
end
