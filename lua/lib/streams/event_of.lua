-- Reads an entry of a table's events as {id, stream, serial, cells}. The id ends in the table's
-- epoch, so no other table gives it. An entry that another client added has {id, raw} instead.

return function(tbl, entry)
  local values = entry[2]
  local id = entry[1] .. string.format("-%08x%08x", struct.unpack(">I4I4", tbl.head.epoch))
  if values[1] ~= "#stream" then return { id = id, raw = values } end
  return { id = id, stream = values[2], serial = tonumber(values[4]), cells = values[6] }
end
