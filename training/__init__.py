"""Makes the word table and the weights that come with ebbtide. See docs/training.md."""
