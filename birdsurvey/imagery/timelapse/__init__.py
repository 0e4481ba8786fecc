"""Fixed cameras and their frames."""
