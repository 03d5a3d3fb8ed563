"""What a coding agent needs of a bank: sessions, commits, and recall across two banks."""
