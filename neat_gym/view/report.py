"""`report`: one page about a run, which needs no other file and no network."""

import base64
import html
import io
import string
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from neat_gym._internal.storage import PathLike, replacing
from neat_gym._internal.text import counted, number
from neat_gym.agent.agent import Agent
from neat_gym.agent.champion_file import CHAMPION_NAME
from neat_gym.errors import InputError
from neat_gym.network.network import Network
from neat_gym.rollout.factory import EnvLike
from neat_gym.task import Task
from neat_gym.training.folder import (
    REPORT_NAME,
    Summary,
    existing_run,
    read_history,
    read_summary,
)
from neat_gym.training.result import HistoryEntry
from neat_gym.view import champion_plots, run_plots
from neat_gym.view.playback import playback
from neat_gym.view.recording import SILENT_MODES, write_gif

ANIMATION_SECONDS = 6
MOST_LINKS_IN_A_FORMULA = 60
PAGE = string.Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))


def report(
    path: PathLike, env: EnvLike | None = None, *, env_args: Mapping[str, Any] | None = None
) -> Path:
    """Write report.html in a run folder, whose run may still be going, and return its path."""
    folder = existing_run(path)
    summary = read_summary(folder)
    history = read_history(folder)
    parts = [_facts(_outcome(summary, history))]
    if summary.result and summary.result.get("caveat"):
        parts.append(f"<p>{html.escape(str(summary.result['caveat']))}</p>")
    if (folder / CHAMPION_NAME).exists():
        parts.append(_section("Champion", _champion(Agent.load(folder), env, env_args)))
    if history:
        plots = (run_plots.fitness, run_plots.species, run_plots.growth)
        figures = (_figure(plot(history), plot.__name__) for plot in plots)
        parts.append(_section("Evolution", figures))
    choices = {"search": summary.search, "encoding": summary.encoding, "seed": summary.seed}
    for title, facts in (
        ("Keywords", summary.keywords),
        ("Settings", choices | summary.plan | summary.settings),
        ("Versions", summary.versions),
    ):
        if facts:
            parts.append(f"<h2>{title}</h2>{_facts(facts)}")
    page = PAGE.substitute(title=html.escape(summary.environment), body="\n".join(parts))
    with replacing(folder / REPORT_NAME) as file:
        file.write(page.encode(errors="replace"))
    return folder / REPORT_NAME


def _outcome(summary: Summary, history: list[HistoryEntry]) -> dict[str, Any]:
    result: dict[str, Any] = summary.result or {}
    facts: dict[str, Any] = {"outcome": _ending(result)}
    if result.get("score") is not None:
        facts["score"] = number(result["score"])
        episodes = counted(result["score_episodes"], "episode")
        spread = f"sd {number(result['score_std'] or 0)}, " if result["score_episodes"] > 1 else ""
        facts["score"] += f" ({spread}{episodes})"
    if result.get("target") is not None:
        facts["target"] = number(result["target"])
    facts |= {f"{name} trials passed": count for name, count in result.get("checks", {}).items()}
    totals = result
    if history and not result:
        record, _ = history[-1]
        totals = record | {"generations": record["generation"]}
    if totals:
        keys = ("generations", "evaluations", "episodes", "steps", "seconds")
        facts |= {key: number(totals[key]) for key in keys}
    return facts


def _ending(result: dict[str, Any]) -> str:
    if not result:
        return "In progress, or killed"
    if result.get("interrupted"):
        return "Interrupted"
    if not result.get("has_goal", True):
        return "Finished; there was no goal"
    return "Solved" if result.get("solved") else "Ended unsolved"


def _champion(
    agent: Agent, env: EnvLike | None, env_args: Mapping[str, Any] | None
) -> Iterator[str]:
    task = Task(observation_names=tuple(agent.network.input_names))
    animation = io.BytesIO()
    is_of_fitness = agent.environment is not None and agent.environment.is_fitness
    try:
        if env is not None or not is_of_fitness:
            with playback(agent, env, env_args, 0, SILENT_MODES) as playing:
                task = playing.task
                write_gif(animation, playing, round(ANIMATION_SECONDS * playing.fps))
            yield _image(animation.getvalue(), "gif", "the champion playing", wide=True)
    except InputError as error:
        if env is not None or env_args:
            raise
        yield f'<p class="wide">No animation: {html.escape(str(error))}.</p>'
    if agent.network.matrices:
        yield _figure(champion_plots.weights(agent), "the painted weights")
    if agent.network.encoding.kind == "hyperneat":
        axes = "xyz"[: agent.genome.n_inputs // 3]
        names = [f"{end} {axis}" for end in ("source", "target", "difference") for axis in axes]
        cppn = champion_plots.network(Network(agent.genome), names)
        yield _figure(cppn, "the CPPN that paints them")
    else:
        graph = champion_plots.network(agent, task.observation_names, task.action_names)
        yield _figure(graph, "the network")
        if agent.genome.n_links <= MOST_LINKS_IN_A_FORMULA:
            yield _formula(agent, task)
    if champion_plots.mappable_trials(task):
        yield _figure(champion_plots.starts(agent, env, env_args), "the test starts")


def _formula(agent: Agent, task: Task) -> str:
    """An action's names fit only where it has one output for each."""
    network = agent.network
    inputs = task.observation_names if len(task.observation_names) == network.n_inputs else None
    outputs = task.action_names if len(task.action_names) == network.n_outputs else None
    return f"<pre>{html.escape(agent.formula(inputs, outputs))}</pre>"


def _facts(facts: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, list):
            return ", ".join(map(str, value))
        return "default" if value is None else str(value)

    entries = (
        f"<div><dt>{html.escape(key)}</dt><dd>{html.escape(shown(value))}</dd></div>"
        for key, value in facts.items()
    )
    return f"<dl>{''.join(entries)}</dl>"


def _section(title: str, items: Iterator[str]) -> str:
    return f"<h2>{title}</h2><section>{''.join(items)}</section>"


def _figure(figure: Figure, description: str) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=140)
    return _image(image.getvalue(), "png", description)


def _image(data: bytes, kind: str, description: str, wide: bool = False) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img class="{"wide" * wide}" alt="{description}" src="{source}">'
