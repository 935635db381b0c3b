"""A study's statistics, its table and its CSV."""

import csv
import io
from typing import Any

import numpy as np

from neat_gym._internal.storage import PathLike, replacing
from neat_gym._internal.text import number
from neat_gym.studies.study import Column, Row, Study

RESAMPLES = 2000
Summary = dict[str, Any]


def statistics(rows: list[Row], column: Column) -> dict[str, float] | None:
    counted = [row for row in rows if row.get("solved", True) or not column.solved_only]
    values = np.array(
        [row[column.key] for row in counted if row.get(column.key) is not None], float
    )
    if not len(values):
        return None
    if column.summary in ("median", "quartiles"):
        low, middle, high = np.percentile(values, [25, 50, 75]).tolist()
    else:
        low = middle = high = float(values.mean())
    if column.summary == "interval":  # by bootstrap, since run lengths are far from normal
        rng = np.random.default_rng(0)
        means = [rng.choice(values, len(values)).mean() for _ in range(RESAMPLES)]
        low, high = np.percentile(means, [2.5, 97.5]).tolist()
    if column.summary in ("mean", "median") or len(values) == 1:
        return {"value": middle}
    return {"value": middle, "low": low, "high": high}


def summarise(study: Study, rows: dict[str, list[Row]]) -> list[Summary]:
    """One entry for each condition that has runs."""
    return [
        {
            "condition": condition.name,
            "runs": len(own),
            "solved": sum(bool(row["solved"]) for row in own) if "solved" in own[0] else None,
            "columns": {column.title: statistics(own, column) for column in study.columns},
            "published": condition.published,
        }
        for condition in study.conditions
        if (own := rows.get(condition.name))
    ]


def table(study: Study, summaries: list[Summary]) -> str:
    """Markdown, which reads well in a terminal too."""
    columns = [
        column for column in study.columns if any(one["columns"][column.title] for one in summaries)
    ]
    has_goal = any(one["solved"] is not None for one in summaries)
    starred = [column for column in columns if column.solved_only and has_goal]
    titles = [f"{column.title}*" if column in starred else column.title for column in columns]
    lines = [["Condition", "Solved" if has_goal else "Runs", *titles, "Published"]]
    for one in summaries:
        runs = f"{one['runs']}" if one["solved"] is None else f"{one['solved']}/{one['runs']}"
        lines.append(
            [
                one["condition"],
                runs,
                *(_cell(one["columns"][column.title]) for column in columns),
                one["published"],
            ]
        )
    if not any(one["published"] for one in summaries):
        lines = [line[:-1] for line in lines]
    lines = [[cell.replace("|", "\\|") for cell in line] for line in lines]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    text = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines]
    notes = (
        ["\\* Over solved runs only. Unsolved runs count in every other column."] if starred else []
    )
    return "\n".join([study.title, "", *text, "", *notes, study.notes]).rstrip()


def _cell(found: dict[str, float] | None) -> str:
    if found is None:
        return "-"
    return number(found["value"]) + (
        f" [{number(found['low'])}, {number(found['high'])}]" if "low" in found else ""
    )


def write_csv(path: PathLike, rows: dict[str, list[Row]]) -> None:
    flat = [
        {
            _inert(key): _inert(value)
            for key, value in ({"condition": name} | row).items()
            if not isinstance(value, list | dict)
        }
        for name, own in rows.items()
        for row in own
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in flat for key in row}))
    writer.writeheader()
    writer.writerows(flat)
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )
