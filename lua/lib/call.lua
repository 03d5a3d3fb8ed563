-- What the operations of one script call share.

local call = {
  now = 0, -- epoch seconds, read once
  undo = {}, -- commands that take back the writes so far, oldest first
}

-- Stops the call and takes back its writes. The client maps `code` to an error or a remedy.
function call.refuse(code, detail)
  error({ refusal = code, detail = detail })
end

return call
