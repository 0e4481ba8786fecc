"""Before a result is open: finding files, earlier results, and the launcher."""
