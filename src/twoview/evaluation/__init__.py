"""Probes, health and the verdict. Everything here takes arrays."""
