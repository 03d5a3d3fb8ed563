"""Looks at what a store holds on its server, past the library."""

import ebbtide


def second_client(store):
    """Another client of the same data, with mirrors of its own."""
    return ebbtide.Store(store.url, namespace=store.namespace, clock=store._clock)


def keys_of(store):
    return sorted(store._transport.client.scan_iter(f"{store.namespace}:*", count=10_000))


def dump(store, *, logs=True):
    """Every key of the namespace with its content."""
    client = store._transport.client
    readers = {
        b"hash": client.hgetall,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"stream": lambda key: client.xrange(key) if logs else None,
        b"string": client.get,
    }
    return {key: readers[client.type(key)](key) for key in keys_of(store)}


def holds(store, text, *, logs=True):
    """Whether the text is anywhere in the namespace, key names included."""
    return repr(text.encode())[2:-1] in repr(dump(store, logs=logs))


def told(error):
    """All that an error and the errors behind it hold, suppressed ones too."""
    return repr(error) + told(error.__cause__) + told(error.__context__) if error else ""
