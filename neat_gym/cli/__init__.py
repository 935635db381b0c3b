"""The `neat-gym` command."""
