"""Choosing what to label, and turning labels into a classifier."""
