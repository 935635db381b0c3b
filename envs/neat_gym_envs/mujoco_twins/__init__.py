"""Compiled twins of Gymnasium's MuJoCo tasks, version 5.

They are registered as the classic twins are. Unlike those, each is made from an instance of the
original, and takes its model, its keywords and its start states from there.
"""
