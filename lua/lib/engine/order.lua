-- Byte order, and ranges of the index: one sorted set whose members sort by their bytes.

local order = {}

-- Above any packed number or UTF-8 text that can follow a prefix.
order.LAST = "\255\255\255\255\255\255\255\255\255"

-- Eight bytes that sort as the number does.
function order.number(value)
  if value == 0 then return "\128\0\0\0\0\0\0\0" end
  if value > 0 then return struct.pack(">d", -value) end
  local high, low = struct.unpack(">I4I4", struct.pack(">d", value))
  return struct.pack(">I4I4", 0xFFFFFFFF - high, 0xFFFFFFFF - low)
end

-- Lua's own `<` follows the server's locale.
function order.before(a, b)
  for i = 1, math.min(#a, #b) do
    local x, y = a:byte(i), b:byte(i)
    if x ~= y then return x < y end
  end
  return #a < #b
end

-- Up to `limit` members with the prefix (-1 for all), lowest first, past `after` if given.
function order.ascending(tbl, prefix, limit, after)
  return redis.call("ZRANGEBYLEX", tbl.index, after and "(" .. after or "[" .. prefix,
    "(" .. prefix .. order.LAST, "LIMIT", "0", limit)
end

-- The lowest member with the prefix, or nil.
function order.first(tbl, prefix)
  return redis.call("ZRANGEBYLEX", tbl.index, "[" .. prefix, "(" .. prefix .. order.LAST,
    "LIMIT", "0", "1")[1]
end

-- Up to `limit` members with the prefix, highest first.
function order.descending(tbl, prefix, limit, after)
  return redis.call("ZREVRANGEBYLEX", tbl.index, "(" .. (after or prefix .. order.LAST),
    "[" .. prefix, "LIMIT", "0", limit)
end

function order.count(tbl, prefix)
  return redis.call("ZLEXCOUNT", tbl.index, "[" .. prefix, "(" .. prefix .. order.LAST)
end

-- The bounds of the members that hold the prefix and then a number up to `value`.
function order.up_to(prefix, value)
  return "[" .. prefix, "(" .. prefix .. order.number(value) .. order.LAST
end

return order
