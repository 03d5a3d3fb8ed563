-- Scripts run in the server's Lua 5.1. `require` is resolved when they are bundled.
std = "lua51"
max_line_length = 100
read_globals = { "ARGV", "KEYS", "bit", "cjson", "cmsgpack", "redis", "struct" }
-- The server's sandbox lacks these.
not_globals = { "debug", "dofile", "io", "loadfile", "module", "os", "package", "print" }
