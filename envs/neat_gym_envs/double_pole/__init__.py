"""Two poles on one cart."""
