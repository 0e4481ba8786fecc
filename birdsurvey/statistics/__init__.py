"""Estimates and their intervals, as pure functions."""
