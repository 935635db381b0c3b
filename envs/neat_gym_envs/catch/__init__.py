"""Catching a ball, from pixels alone."""
