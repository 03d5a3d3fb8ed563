"""Checks a store's servers and indexes, and rebuilds what is derived."""

from ebbtide.health.diagnosis import diagnose
from ebbtide.health.report import Diagnosis, Problem, Server

__all__ = ["Diagnosis", "Problem", "Server", "diagnose"]
