"""The labelling page: a thin front on `run.labelling.Labelling`."""
