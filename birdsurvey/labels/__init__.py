"""Labelled birds, from the files that labelling tools and spreadsheets save."""

from birdsurvey.labels.sets import Labelled, LabelSet, read_sets

__all__ = ["LabelSet", "Labelled", "read_sets"]
