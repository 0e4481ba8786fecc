"""Running a count: planning blocks, Ray actors, and resuming."""
