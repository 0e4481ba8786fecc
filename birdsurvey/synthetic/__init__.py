"""Drawn birds and debris."""
