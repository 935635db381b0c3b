"""Policies that run without this library."""
