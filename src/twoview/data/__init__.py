"""Files and arrays to items, ids and labels, and results to files."""
