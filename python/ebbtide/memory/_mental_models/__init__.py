"""Short standing digests of a bank, made of its own sentences."""
