"""The default search: NEAT whose species learn how to mutate their weights."""
