-- Sketches of terms, kept in small chunks: a term touches one, and an untouched one is not stored.
--
-- The side hash holds "k" name -> the shape {chunks, lanes, width}, and "k" name "#" number -> a
-- chunk. A chunk has `lanes` lanes of `width` places. The first 4 bytes of a term's 16-byte digest
-- pick its chunk, and each further byte picks its place in one lane.
local put = require("lib.engine.put")

local DIGEST_BYTES = 16

local sketch = {}

-- A Bloom filter's chunk is a string of bits.
local BITS = {
  decode = function(stored, shape)
    return { (stored or string.rep("\0", shape[2] * shape[3] / 8)):byte(1, -1) }
  end,
  encode = function(chunk) return string.char(unpack(chunk)) end,
  get = function(chunk, place)
    return bit.band(bit.rshift(chunk[bit.rshift(place, 3) + 1], place % 8), 1)
  end,
  add = function(chunk, place)
    local at = bit.rshift(place, 3) + 1
    chunk[at] = bit.bor(chunk[at], bit.lshift(1, place % 8))
  end,
}

-- A count-min sketch's chunk is a msgpack map of the counters above 0.
local COUNTS = {
  decode = function(stored) return stored and cmsgpack.unpack(stored) or {} end,
  encode = function(chunk) return cmsgpack.pack(chunk) end,
  get = function(chunk, place) return chunk[place] or 0 end,
  add = function(chunk, place) chunk[place] = (chunk[place] or 0) + 1 end,
}

sketch.KINDS = { bits = BITS, counts = COUNTS }

local function prefix_of(args)
  return "k" .. args.kind .. ":" .. args.field
end

-- The stored shape, or nil. The first write fixes it, so a later declaration loses no term.
function sketch.shape(tbl, args)
  local packed = redis.call("HGET", tbl.side, prefix_of(args))
  return packed and cmsgpack.unpack(packed) or nil
end

function sketch.create(tbl, args)
  put.side(tbl, prefix_of(args), cmsgpack.pack(args.shape))
  return args.shape
end

-- Calls `visit(chunk, place, term number)` for each place of each term.
-- Returns name -> chunk for the chunks that it read.
function sketch.each_place(tbl, args, shape, visit)
  local prefix, digests, chunks = prefix_of(args) .. "#", args.digests, {}
  local count, lanes, width = unpack(shape)
  for term = 1, #digests / DIGEST_BYTES do
    local hash, at = struct.unpack(">I4", digests, (term - 1) * DIGEST_BYTES + 1)
    local name = prefix .. hash % count
    chunks[name] = chunks[name]
      or sketch.KINDS[args.kind].decode(redis.call("HGET", tbl.side, name), shape)
    for lane = 0, lanes - 1 do
      visit(chunks[name], lane * width + digests:byte(at + lane) % width, term)
    end
  end
  return chunks
end

return sketch
