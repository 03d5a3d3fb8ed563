-- What the operations of one script call share.

local call = {}

-- Epoch seconds, read once.
call.now = 0

-- The reply to TIME, or what stands in for it. A store's own clock does not change it.
call.clock = false

-- The command that takes back the latest write: {the same for the write before, its words...}.
call.undo = false

-- Stops the call and takes back its writes. The client maps `code` to an error or a remedy.
function call.refuse(code, detail)
  error({ refusal = code, detail = detail })
end

return call
