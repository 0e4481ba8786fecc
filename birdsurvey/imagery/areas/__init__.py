"""The user's polygons, and where they fall on each image."""
