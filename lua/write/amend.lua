-- Replaces what an entry of a bank amends.
-- args.key: the later entry
-- args.targets: [id, whether it is superseded too, SHA-1 of the text that was judged] for each
-- args.decision: the kind and the reason, for the log
-- args.ticket: for a decision by cue, the ticket in head.unsettled before the bank was read
-- args.cue: with a ticket, the cue that was judged
-- Returns false if a client with a later ticket has decided, so that this one may be out of date.
local amendments = require("lib.bank.amendments")
local call = require("lib.engine.call")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")

local function is_as_judged(tbl, cells, id, digest)
  local target = rows.get(tbl, id)
  return target and redis.sha1hex(target.text) == digest and amendments.is_later(cells, target)
end

return function(tbl, args)
  local key, ticket = args.key, args.ticket
  local cells = rows.require(tbl, key, ticket)
  if ticket then
    if ticket < (tbl.head.decided or 0) then return false end
    if not cells or cells["#cue"] ~= args.cue or cells["#undone"] or cells["#stated"] then
      return true
    end
    put.head(tbl).decided = ticket
  else
    cells["#stated"], cells["#undone"] = 1, nil
  end
  amendments.release(tbl, key, cells)
  for _, target in ipairs(args.targets) do
    local id, closes, digest = unpack(target)
    if not ticket and not amendments.is_later(cells, rows.require(tbl, id)) then
      call.refuse("not_earlier", { id, key })
    end
    if not ticket or is_as_judged(tbl, cells, id, digest) then
      amendments.link(tbl, key, cells, id, closes)
    end
  end
  cells["#amendment"] = cells["#amends"] and args.decision
  rows.put(tbl, key, cells)
  return true
end
