"""The commands of the lab: their options, the files that they read, and what they print."""
