"""Finding, describing and reading image files."""
