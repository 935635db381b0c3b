"""A study's statistics, its table and its CSV."""

import csv
import io
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.storage import PathLike, replacing
from neat_gym._internal.text import number
from neat_gym.studies.study import Column, Row, Study

RESAMPLES = 2000
SOLVED_ONLY_NOTE = "\\* Over solved runs only. Unsolved runs count in every other column."
Summary = dict[str, Any]


def statistics(rows: list[Row], column: Column) -> dict[str, float] | None:
    """A `value`, with `low` and `high` if the column shows a spread. None if no run has one."""
    if column.solved_only:
        rows = [row for row in rows if row.get("solved", True)]
    values = np.array([row[column.key] for row in rows if row.get(column.key) is not None], float)
    if not len(values):
        return None
    uses_median = column.summary in ("median", "quartiles")
    value = float(np.percentile(values, 50) if uses_median else values.mean())
    if column.summary in ("mean", "median") or len(values) == 1:
        return {"value": value}
    if column.summary == "quartiles":
        low, high = np.percentile(values, [25, 75]).tolist()
    else:
        low, high = _interval_of_the_mean(values)
    return {"value": value, "low": low, "high": high}


def _interval_of_the_mean(values: Floats) -> tuple[float, float]:
    """The 95% interval by bootstrap, since run lengths are far from normally distributed."""
    rng = np.random.default_rng(0)
    means = [rng.choice(values, len(values)).mean() for _ in range(RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    return low, high


def summarise(study: Study, rows: dict[str, list[Row]]) -> list[Summary]:
    """One entry for each condition that has runs."""
    summaries = []
    for condition in study.conditions:
        runs = rows.get(condition.name)
        if not runs:
            continue
        has_goal = "solved" in runs[0]
        summary = {
            "condition": condition.name,
            "runs": len(runs),
            "solved": sum(bool(row["solved"]) for row in runs) if has_goal else None,
            "columns": {column.title: statistics(runs, column) for column in study.columns},
            "published": condition.published,
        }
        summaries.append(summary)
    return summaries


def table(study: Study, summaries: list[Summary]) -> str:
    """Markdown, which reads well in a terminal too. Columns with no values are left out."""
    has_goal = any(summary["solved"] is not None for summary in summaries)
    columns = [
        ["Condition", *(summary["condition"] for summary in summaries)],
        ["Solved" if has_goal else "Runs", *map(_runs_cell, summaries)],
    ]
    footnotes = []
    for column in study.columns:
        found = [summary["columns"][column.title] for summary in summaries]
        if not any(found):
            continue
        title = column.title
        if column.solved_only and has_goal:
            title += "*"
            footnotes = [SOLVED_ONLY_NOTE]
        columns.append([title, *map(_statistics_cell, found)])
    published = [summary["published"] for summary in summaries]
    if any(published):
        columns.append(["Published", *published])
    return "\n".join([study.title, "", *_markdown(columns), "", *footnotes, study.notes]).rstrip()


def _runs_cell(summary: Summary) -> str:
    if summary["solved"] is None:
        return str(summary["runs"])
    return f"{summary['solved']}/{summary['runs']}"


def _statistics_cell(found: dict[str, float] | None) -> str:
    if found is None:
        return "-"
    if "low" not in found:
        return number(found["value"])
    return f"{number(found['value'])} [{number(found['low'])}, {number(found['high'])}]"


def _markdown(columns: list[list[str]]) -> list[str]:
    """The lines of a table with these columns, each of which starts with its title."""
    padded_columns = []
    for column in columns:
        cells = [cell.replace("|", "\\|") for cell in column]
        width = max(map(len, cells))
        cells.insert(1, "-" * width)
        padded_columns.append([cell.ljust(width) for cell in cells])
    return [f"| {' | '.join(cells)} |" for cells in zip(*padded_columns, strict=True)]


def write_csv(path: PathLike, rows: dict[str, list[Row]]) -> None:
    """A line for each run. Lists and dicts, such as curves, are left out."""
    lines = [_csv_line({"condition": name} | row) for name, runs in rows.items() for row in runs]
    keys = dict.fromkeys(key for line in lines for key in line)
    text = io.StringIO()
    writer = csv.DictWriter(text, list(keys))
    writer.writeheader()
    writer.writerows(lines)
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _csv_line(row: Row) -> Row:
    return {
        _escape_formula(key): _escape_formula(value)
        for key, value in row.items()
        if not isinstance(value, list | dict)
    }


def _escape_formula(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value
