-- How often the lifecycle has buried records with a fingerprint.
-- args.digest: the fingerprint's digest
local burials = require("lib.fields.burials")

return function(tbl, args)
  return (burials.count(tbl, args.digest))
end
