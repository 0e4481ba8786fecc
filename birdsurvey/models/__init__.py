"""The networks, the fuzzy system and the model file."""
