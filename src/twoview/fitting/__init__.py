"""From data and options to a fitted, judged model."""
