"""One training loop. It knows no kind of data and no objective."""
