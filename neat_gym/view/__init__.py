"""Pictures: plots, the live view, recordings and the report."""
