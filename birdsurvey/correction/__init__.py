"""Taking in points that were edited in another program."""
