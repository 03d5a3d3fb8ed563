"""The calls of `Memory`, by subject. Each checks its arguments and hands the work on."""
