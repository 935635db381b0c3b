"""Species, the searches, and the ask/tell `Population` in front of them."""
