"""Networks as policies: spaces to vectors and back, and the champion file."""
