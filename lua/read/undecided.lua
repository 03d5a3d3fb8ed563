-- Whether a bank has amendments to decide.
-- Returns {first = the lowest serial of the entries that are new or changed, ticket}, or false.

return function(tbl)
  return tbl.head.unsettled
end
