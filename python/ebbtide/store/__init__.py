"""Connections, key names, scripts and mirrors. The only package that imports redis."""
