"""`neat-gym reproduce`."""

import contextlib
from argparse import Namespace
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from neat_gym._internal.processes import usable_cores
from neat_gym._internal.storage import locked, replacing
from neat_gym.cli.main import DONE, INTERRUPTED
from neat_gym.cli.output import output_folder, reserving_stdout, say
from neat_gym.errors import InputError, nearest, whole_number
from neat_gym.studies import catalogue, runner, tables
from neat_gym.studies.figures import study_figure
from neat_gym.studies.study import Condition, Row, Study


def reproduce(arguments: Namespace) -> int:
    if arguments.study is None:
        say(
            [f"{name:12}{about}" for name, about in catalogue.BUILT_IN.items()],
            dict(catalogue.BUILT_IN),
            arguments.json,
        )
        return DONE
    runs = None if arguments.runs is None else whole_number("--runs", arguments.runs, 1, 10**6)
    workers = whole_number(
        "--workers", usable_cores() if arguments.workers is None else arguments.workers, 1
    )
    with reserving_stdout(arguments.json):
        study, digest = catalogue.find(arguments.study)
        conditions = _chosen(study, arguments.only, dict(arguments.option))
        wanted = runner.jobs(conditions, whole_number("--seed", arguments.seed, 0), runs)
        with output_folder(arguments.out, Path(arguments.study).stem) as out, locked(out) as folder:
            journal = runner.Journal(folder, f"{digest} {sorted(arguments.option)}")
            with contextlib.suppress(KeyboardInterrupt):
                _run(study, journal, wanted, workers)
            rows = journal.by_condition(wanted)
            # With --only, the files keep the other conditions that the folder holds.
            kept = journal.by_condition(runner.jobs(study.conditions, arguments.seed, runs))
            files = _write(study, kept, folder) if rows else []

    summaries, missing = tables.summarise(study, rows), len(journal.missing(wanted))
    lines = [tables.table(study, summaries), "", f"Wrote {', '.join(files)}."] if rows else []
    if missing:
        lines.append(
            f"Interrupted with {missing} runs left. To go on, repeat it with: --out {folder}"
        )
    say(
        lines,
        {
            "study": study.title,
            "conditions": summaries,
            "files": files,
            "interrupted": bool(missing),
        },
        arguments.json,
    )
    return INTERRUPTED if missing else DONE


def _chosen(study: Study, patterns: list[str], options: dict[str, object]) -> list[Condition]:
    names = [condition.name for condition in study.conditions]
    for pattern in patterns:
        if not any(pattern in name for name in names):
            raise InputError(f"no condition's name holds {pattern!r}{nearest(pattern, names)}")
    return [
        one.with_options(options)
        for one in study.conditions
        if not patterns or any(part in one.name for part in patterns)
    ]


def _run(study: Study, journal: runner.Journal, wanted: list[runner.Job], workers: int) -> None:
    todo = journal.missing(wanted)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    with bar, contextlib.closing(runner.finished_runs(todo, workers)) as finished:
        task = bar.add_task("Runs", total=len(wanted), completed=len(wanted) - len(todo))
        for job, row in finished:
            study.check(journal.add(job, row))
            bar.advance(task)


def _write(study: Study, rows: dict[str, list[Row]], folder: Path) -> list[str]:
    tables.write_csv(folder / "runs.csv", rows)
    figures = {"figure.png": study_figure(study, rows)}
    if study.figure is not None:
        figures["details.png"] = study.figure(rows)
    for name, figure in figures.items():
        with replacing(folder / name) as file:
            figure.savefig(file, format="png", dpi=130)
    return [str(folder / name) for name in ("runs.csv", *figures)]
