"""Models: declared records, their keys, and the queries over them."""
