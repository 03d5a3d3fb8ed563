"""The private server: the one that ebbtide runs when it is given no URL."""
