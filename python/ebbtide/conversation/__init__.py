"""Reads chat messages and cuts long texts into chunks."""
