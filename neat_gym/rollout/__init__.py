"""Playing episodes: in compiled lanes, in plain Gymnasium, and on workers."""
