"""Pictures: plots, the live view, recordings and the report."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
