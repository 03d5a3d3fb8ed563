-- Notes a thread's latest messages. Clients that send the same ones at once leave each there once.
-- args.thread: the thread's field in the side hash
-- args.header: what the field begins with
-- args.places: those of the messages, in order and all of one length
-- args.keep: the most places
local put = require("lib.engine.put")

return function(tbl, args)
  local stored, size = put.read(tbl.side, args.thread) or "", #args.places[1]
  local places, held = {}, {}
  for at = #args.header + 1, #stored, size do
    local place = stored:sub(at, at + size - 1)
    places[#places + 1], held[place] = place, true
  end
  for _, place in ipairs(args.places) do
    if not held[place] then places[#places + 1] = place end
  end
  local first = math.max(#places - args.keep, 0) + 1
  put.side(tbl, args.thread, args.header .. table.concat(places, "", first))
end
