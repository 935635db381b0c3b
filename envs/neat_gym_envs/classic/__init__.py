"""Compiled twins of Gymnasium's classic control tasks.

A twin is registered as `NeatGymTwin/<class name>-v0` and names that class in `stands_in_for`. The
trainer then runs it in place of an untouched instance of the class. Twins draw their starts as the
originals do, so a seed means the same episode in both.
"""
