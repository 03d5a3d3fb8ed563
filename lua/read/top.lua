-- The best records by decayed score, found through a rank index.
-- args.columns: the cells that rank a row (see lib/engine/decay.lua)
-- args.curve: rate, strength and initial
-- args.limit: how many
-- args.gated: whether to drop records that are not valid
-- args.as_of: the time at which they must be valid; default now
-- args.budget: the most records to read
-- Returns [key, score, timestamp, row] for each, or false once the budget is spent or the rows
-- are too large for one reply.
local call = require("lib.engine.call")
local leaders = require("lib.engine.leaders")
local walk = require("lib.engine.walk")

local MOST_BYTES = 2 ^ 23

return function(tbl, args)
  local board = walk(tbl, {
    columns = args.columns, curve = args.curve, limit = args.limit, sign = 1,
    as_of = args.gated and (args.as_of or call.now), budget = args.budget,
  })
  return board and leaders.with_rows(board, tbl, MOST_BYTES)
end
