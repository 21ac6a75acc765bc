"""Planning a run, and one training loop for every kind of data and objective."""
