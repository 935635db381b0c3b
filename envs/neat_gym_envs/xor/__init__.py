"""Exclusive or, as four-step episodes."""
