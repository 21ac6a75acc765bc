"""Table rows, dense or sparse."""
