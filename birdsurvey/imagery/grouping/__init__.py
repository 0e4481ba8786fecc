"""Which images may be added up."""
