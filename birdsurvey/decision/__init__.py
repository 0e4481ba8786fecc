"""From candidates to birds. Nothing here loads torch."""
