"""Plumbing that is not particular to NEAT. Nothing here is public."""
