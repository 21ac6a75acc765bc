"""Recordings of one or more channels."""
