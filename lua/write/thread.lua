-- Notes a thread's latest messages. Clients that send the same ones at once leave each there once.
-- args.thread: the thread's field in the side hash
-- args.header: what the field begins with
-- args.marks: those of the messages, in order and all of one length
-- args.keep: the most marks
local put = require("lib.put")

return function(tbl, args)
  local stored, size = put.read(tbl.side, args.thread) or "", #args.marks[1]
  local marks, held = {}, {}
  for at = #args.header + 1, #stored, size do
    local mark = stored:sub(at, at + size - 1)
    marks[#marks + 1], held[mark] = mark, true
  end
  for _, mark in ipairs(args.marks) do
    if not held[mark] then marks[#marks + 1] = mark end
  end
  local first = math.max(#marks - args.keep, 0) + 1
  put.side(tbl, args.thread, args.header .. table.concat(marks, "", first))
end
