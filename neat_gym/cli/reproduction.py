"""`neat-gym reproduce`: run a study, print its table and write its files."""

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
from neat_gym.studies.journal import Journal, StudyVersion
from neat_gym.studies.study import Condition, Row, Study


def reproduce(arguments: Namespace) -> int:
    if arguments.study is None:
        listing = [f"{name:12}{about}" for name, about in catalogue.BUILT_IN.items()]
        say(listing, dict(catalogue.BUILT_IN), arguments.json)
        return DONE

    runs = None
    if arguments.runs is not None:
        runs = whole_number("--runs", arguments.runs, 1, 10**6)
    workers = usable_cores()
    if arguments.workers is not None:
        workers = whole_number("--workers", arguments.workers, 1)
    first_seed = whole_number("--seed", arguments.seed, 0)

    with reserving_stdout(arguments.json):
        study, file = catalogue.find(arguments.study)
        version = StudyVersion(study, file, arguments.option)
        conditions = _select(study, arguments.only, dict(arguments.option))
        wanted = runner.jobs(conditions, first_seed, runs)
        with output_folder(arguments.out, Path(arguments.study).stem) as out, locked(out) as folder:
            journal = Journal(folder, version)
            with contextlib.suppress(KeyboardInterrupt):
                _run(study, journal, wanted, workers)
            rows = journal.by_condition(wanted)
            # With --only, the files keep the other conditions that the folder holds.
            kept = journal.by_condition(runner.jobs(study.conditions, first_seed, runs))
            files = _write(study, kept, folder) if rows else []

    summaries = tables.summarise(study, rows)
    missing = len(journal.missing(wanted))
    lines = [tables.table(study, summaries), "", f"Wrote {', '.join(files)}."] if rows else []
    if missing:
        lines.append(
            f"Interrupted with {missing} runs left. To go on, repeat it with: --out {folder}"
        )
    values = {
        "study": study.title,
        "conditions": summaries,
        "files": files,
        "interrupted": bool(missing),
    }
    say(lines, values, arguments.json)
    return INTERRUPTED if missing else DONE


def _select(study: Study, patterns: list[str], options: dict[str, object]) -> list[Condition]:
    """The conditions that --only names, or all of them, with each --option applied."""
    names = [condition.name for condition in study.conditions]
    for pattern in patterns:
        if not any(pattern in name for name in names):
            raise InputError(f"no condition's name holds {pattern!r}{nearest(pattern, names)}")
    return [
        condition.with_options(options)
        for condition in study.conditions
        if not patterns or any(pattern in condition.name for pattern in patterns)
    ]


def _run(study: Study, journal: Journal, wanted: list[runner.Job], workers: int) -> None:
    """Do the runs that the journal lacks, with a progress bar."""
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
            recorded = journal.add(job, row)
            study.check(recorded)
            bar.advance(task)


def _write(study: Study, rows: dict[str, list[Row]], folder: Path) -> list[str]:
    """Write the CSV and the figures, and return their paths."""
    tables.write_csv(folder / "runs.csv", rows)
    figures = {"figure.png": study_figure(study, rows)}
    if study.figure is not None:
        figures["details.png"] = study.figure(rows)
    for name, figure in figures.items():
        with replacing(folder / name) as file:
            figure.savefig(file, format="png", dpi=130)
    return [str(folder / name) for name in ("runs.csv", *figures)]
