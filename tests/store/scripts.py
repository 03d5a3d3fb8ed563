"""Small scripts for the transport's tests."""

from ebbtide.store._transport.delivery import KeySet, Script

KEY = b"{k}"
KEYS = KeySet(KEY)

ECHO = Script("echo", b"#!lua flags=no-writes\nreturn {KEYS, ARGV, 7}", writes=False)
GET = Script("get", b"#!lua flags=no-writes\nreturn redis.call('GET', KEYS[1])", writes=False)
ADD = Script("add", b"#!lua\nreturn redis.call('INCR', KEYS[1])", writes=True)
ADD_TO_ALL = Script(
    "add_to_all",
    b"""#!lua
local counts = {}
for i, key in ipairs(KEYS) do counts[i] = redis.call('INCR', key) end
return counts""",
    writes=True,
)
