"""Finding the larger of two boxes in a picture."""
