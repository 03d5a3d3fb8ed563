"""Checks a store's servers and indexes, and rebuilds what is derived."""

from ebbtide.health._diagnosis import diagnose
from ebbtide.health._report import Diagnosis, Problem, Server

__all__ = ["Diagnosis", "Problem", "Server", "diagnose"]
