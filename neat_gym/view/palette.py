"""Colours, from Okabe and Ito's set for colour-blind readers."""

PAPER = "#ffffff"
INK = "#22272e"
GREY = "#8b949e"
FAINT = "#e6e9ed"
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
RED = "#d55e00"
PURPLE = "#cc79a7"
SKY_BLUE = "#56b4e9"
SERIES = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY_BLUE, INK, GREY)
