"""The training loop, the choice of champion, and the run folder."""
