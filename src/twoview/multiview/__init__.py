"""The two-view theory. Everything here takes arrays."""
