"""Pixels to density to birds: arrays in, arrays out."""
