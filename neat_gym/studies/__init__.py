"""Studies: many seeded runs of several conditions, summarised beside published figures."""

from neat_gym.studies.study import COLUMNS, Column, Condition, Row, Study, row_of, train_once

__all__ = ["COLUMNS", "Column", "Condition", "Row", "Study", "row_of", "train_once"]
