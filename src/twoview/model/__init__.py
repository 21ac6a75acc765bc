"""A fitted model, as it is used and as it is saved."""
