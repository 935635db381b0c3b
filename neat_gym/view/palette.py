"""Colours, from Okabe and Ito's set for colour-blind readers."""

PAPER, INK, GREY, FAINT = "#ffffff", "#22272e", "#8b949e", "#e6e9ed"
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
SERIES = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", INK, GREY)
