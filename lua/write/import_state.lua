-- Adds exported state that stands outside rows. What the table has already stays.
-- args.kind: "edges", "field" (of the side hash), "chunk" (of a sketch), "member" or "event"
-- args.name: the node, the field, the member or the event's id
-- args.value: target -> weight, the field's bytes, or the event's names and values
-- args.field: the edge field
-- args.sources: for prose, key -> SHA-1 of the text cell, of each record that it may quote
-- args.shape: the packed shape of the chunk's sketch
-- args.may_wait: whether it may be left for another script
-- Returns "added", "known", "later", or why it was left out. An event cannot be taken back, so it
-- shares a call only with other events.
local derived = require("lib.derived")
local edges = require("lib.fields.edges")
local forgotten = require("lib.engine.forgotten")
local graph = require("lib.fields.graph")
local pace = require("lib.engine.pace")
local put = require("lib.engine.put")
local rows = require("lib.engine.rows")
local sketch = require("lib.fields.sketch")

local function add_edges(tbl, args)
  if forgotten.has(tbl, args.name) then return "forgotten" end
  pace.count(tbl.side, graph.side_name(args.field, args.name))
  local present, missing = graph.outgoing(tbl, args.field, args.name), {}
  for target, weight in pairs(args.value) do
    if not (present[target] or forgotten.has(tbl, target)) then missing[target] = weight end
  end
  edges.set(tbl, args.field, args.name, missing)
  return next(missing) and "added" or "known"
end

-- An identity or a staged read goes when its record does, so it needs one that knows of it.
local function lacks_record(tbl, name, value)
  local kind = name:sub(1, 1)
  if kind == "s" then return redis.call("HEXISTS", tbl.rows, name:sub(2)) == 0 end
  if kind ~= "i" then return false end
  pace.count(tbl.rows, value)
  local held = (rows.get(tbl, value) or {})["#identities"]
  return not (held and cmsgpack.unpack(held)[name])
end

local function lacks_source(tbl, sources)
  for key, digest in pairs(sources or {}) do
    local cells = rows.get(tbl, key)
    if not (cells and cells["#worded"]) or redis.sha1hex(cells.text) ~= digest then return true end
  end
  return false
end

local function add_field(tbl, args)
  local name = args.name
  if redis.call("HEXISTS", tbl.side, name) == 1 then return "known" end
  if lacks_record(tbl, name, args.value) or lacks_source(tbl, args.sources) then
    return "no_record"
  end
  put.side(tbl, name, args.value)
  for _, member in ipairs(derived.of_side(name, args.value)) do put.add_member(tbl, member) end
  return "added"
end

-- Each place takes the larger value, so a Bloom filter loses no term and a repeat adds nothing.
local function add_chunk(tbl, args)
  local prefix, kind = args.name:match("^(k(%a+):.*)#%d+$")
  if (put.read(tbl.side, prefix) or args.shape) ~= args.shape then return "other_sketch_shape" end
  put.side(tbl, prefix, args.shape)
  if not put.read(tbl.side, args.name) then
    put.side(tbl, args.name, args.value)
    return "added"
  end
  local form, shape = sketch.KINDS[kind], cmsgpack.unpack(args.shape)
  local chunk, grew = form.decode(put.read(tbl.side, args.name), shape), false
  for place, value in pairs(form.decode(args.value, shape)) do
    local old = chunk[place] or 0
    chunk[place] = kind == "bits" and bit.bor(old, value) or math.max(old, value)
    grew = grew or chunk[place] ~= old
  end
  if grew then put.side(tbl, args.name, form.encode(chunk)) end
  return grew and "added" or "known"
end

local function add_member(tbl, args)
  if not derived.is_fact(args.name) then return "derived" end
  if redis.call("ZSCORE", tbl.index, args.name) then return "known" end
  put.add_fact(tbl, args.name)
  return "added"
end

local function add_event(tbl, args)
  put.head(tbl)
  local reply = redis.pcall("XADD", tbl.events, args.name, unpack(args.value))
  if type(reply) == "string" then return "added" end
  if not reply.err:find("equal or smaller", 1, true) then error(reply) end
  return "known"
end

local ADD = {
  edges = add_edges, field = add_field, chunk = add_chunk, member = add_member, event = add_event,
}

return function(tbl, args)
  if args.may_wait and pace.is_spent() then return "later" end
  return ADD[args.kind](tbl, args)
end
