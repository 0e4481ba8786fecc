"""Change over the years, from results and past counts."""
