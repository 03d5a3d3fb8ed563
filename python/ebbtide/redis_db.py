"""Popoto's names for the connection."""

from ebbtide.store.store import get_redis as get_REDIS_DB, set_REDIS_DB_settings

__all__ = ["get_REDIS_DB", "set_REDIS_DB_settings"]
