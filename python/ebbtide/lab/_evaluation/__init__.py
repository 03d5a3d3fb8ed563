"""`ebbtide eval`: how good recall is."""
