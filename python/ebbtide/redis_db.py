"""Popoto's names for the connection."""

from ebbtide.store._default import get_redis as get_REDIS_DB
from ebbtide.store._default import set_REDIS_DB_settings

__all__ = ["get_REDIS_DB", "set_REDIS_DB_settings"]
