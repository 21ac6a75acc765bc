"""Putting a model to use. Each task is a short function over a model and a dataset."""
