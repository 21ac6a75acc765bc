"""The scoring rule, probes, health and the verdict."""
