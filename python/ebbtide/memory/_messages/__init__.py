"""How messages become entries, and what makes two of them the same message."""
