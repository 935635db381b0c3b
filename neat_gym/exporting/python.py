"""A policy as a Python file that people can read. It needs only NumPy."""

import itertools
import math
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from neat_gym.activations import SIGMOID_SLOPE, SINE_LIMIT
from neat_gym.agent import actions
from neat_gym.agent.agent import Agent
from neat_gym.agent.policy import CENTRE, FACTOR, INPUT_LIMIT
from neat_gym.agent.spaces import subscripts
from neat_gym.genome.genome import Genome

FUNCTIONS = {
    "sigmoid": ("x", f"0.5 + 0.5 * math.tanh({SIGMOID_SLOPE / 2} * x)"),
    "tanh": ("x", "math.tanh(x)"),
    "sine": ("x", f"math.sin(max(-{SINE_LIMIT}, min({SINE_LIMIT}, x)))"),
    "gaussian": ("x", "math.exp(-x * x)"),
    "linear": ("x", "min(max(x, -1.0), 1.0)"),
    "absolute": ("x", "min(abs(x), 1.0)"),
    "softsign": ("x", "x / (1.0 + abs(x))"),
    "stretch": ("y", f"y / ({actions.STRETCH} - abs(y))"),
    "clip": ("value, low, high", "min(max(value, low), high)"),
    "one_hot": (
        "values, starts, counts",
        "np.concatenate([np.eye(1, n, v - s)[0] "
        "for v, s, n in zip(np.ravel(values).tolist(), starts, counts)])",
    ),
}
TEMPLATE = '''"""A policy evolved with neat-gym.

Call `reset` before each episode, then `act` on each raw observation.
"""

import math

import numpy as np

{constants}


{functions}


class Policy:
    def __init__(self):
        self.reset()

    def reset(self):
        """Clear the memory: the values that delayed links read from the step before."""
        self.past = {memory}

    def act(self, observation):
{body}
'''
TERMS_A_LINE = 2


def python_source(agent: Agent) -> str:
    """Users' text enters only through `repr`, so it cannot become code."""
    matrices, genome = agent.network.matrices, agent.genome
    constants = {"CENTRE": agent.scaling[CENTRE], "FACTOR": agent.scaling[FACTOR]}
    constants |= {f"WEIGHTS_{layer}": matrix for layer, matrix in enumerate(matrices, 1)}
    body = "\n".join(
        [
            *_read(agent),
            "",
            *(_sheets(agent) if matrices else _graph(genome)),
            "",
            *_action_numbers(agent),
            f"return {_assembled(agent.action_space, itertools.count())}",
        ]
    )
    functions = (
        f"def {name}({parameters}):\n    return {value}"
        for name, (parameters, value) in FUNCTIONS.items()
        if f"{name}(" in body
    )
    return TEMPLATE.format(
        constants="\n".join(
            f"{name} = np.array({_literal(array)})" for name, array in constants.items()
        ),
        functions="\n\n\n".join(functions),
        memory=repr({_name(genome, node): 0.0 for node in genome.remembered}),
        body=textwrap.indent(body, " " * 8),
    )


def _literal(array: np.ndarray) -> str:
    if array.ndim == 2:
        return _listed(map(_literal, array), 1)
    return _listed(map(repr, array.tolist()), 4)


def _listed(items: Iterable[str], per_line: int) -> str:
    """A list, on one line if it is short."""
    items = list(items)
    lines = [", ".join(items[first : first + per_line]) for first in range(0, len(items), per_line)]
    return (
        f"[{''.join(lines)}]"
        if len(lines) <= 1
        else "[\n" + textwrap.indent(",\n".join(lines), "    ") + ",\n]"
    )


def _read(agent: Agent) -> Iterator[str]:
    parts = [
        f"np.ravel(observation{subscripts(part.path)})"
        if part.starts is None or part.counts is None
        else f"one_hot(observation{subscripts(part.path)}, "
        f"{part.starts.tolist()}, {part.counts.tolist()})"
        for part in agent.observations.parts
    ]
    yield f"x = np.concatenate({_listed(parts, 1)}).astype(float)"
    yield f"x = np.minimum(np.maximum((x - CENTRE) * FACTOR, -{INPUT_LIMIT}), {INPUT_LIMIT})"


def _name(genome: Genome, node: int) -> str:
    output = node - genome.n_inputs - 1
    return (
        f"x[{node}]" if output < 0 else f"y[{output}]" if output < genome.n_outputs else f"h{node}"
    )


def _graph(genome: Genome) -> Iterator[str]:
    def value(node: int) -> str:
        return "1.0" if node == genome.n_inputs else _name(genome, node)

    yield f"x, y, past = x.tolist(), [0.0] * {genome.n_outputs}, self.past"
    for node in genome.nodes:
        terms = [
            f"{link.weight!r} * "
            + (f"past[{_name(genome, link.source)!r}]" if link.delayed else value(link.source))
            for link in genome.incoming[node.id]
        ]
        call = f"{node.activation.replace('abs', 'absolute')}(sum({_listed(terms, TERMS_A_LINE)}))"
        stretched = node.activation == "sigmoid" and genome.is_output(node.id)
        yield f"{value(node.id)} = " + (f"2 * {call} - 1" if stretched else call)
    if genome.remembered:
        yield (
            "self.past = {"
            + ", ".join(f"{_name(genome, node)!r}: {value(node)}" for node in genome.remembered)
            + "}"
        )


def _sheets(agent: Agent) -> Iterator[str]:
    substrate = agent.network.encoding.substrate
    assert substrate is not None
    for layer in range(1, len(substrate.sizes)):
        result = "y" if layer == len(substrate.sizes) - 1 else "x"
        sources = "np.append(x, 1.0)" if substrate.bias else "x"
        yield f"{result} = softsign({sources} @ WEIGHTS_{layer})"


def _action_numbers(agent: Agent) -> Iterator[str]:
    numbers, first = [], 0
    for kind, rounding, n_outputs, origin, reach, low, high in agent.actions.heads.tolist():
        source = {
            actions.BOUNDED: f"y[{first}]",
            actions.ONE_SIDED: f"stretch((y[{first}] + 1) / 2)",
            actions.UNBOUNDED: f"stretch(y[{first}])",
            actions.CHOICE: f"np.argmax(y[{first}:{first + n_outputs}])",
        }[kind]
        bounds = ", ".join(repr(bound).replace("inf", "math.inf") for bound in (low, high))
        number = f"clip({origin!r} + {reach!r} * {source}, {bounds})"
        numbers.append(f"round({number})" if rounding == actions.WHOLE else number)
        first += n_outputs
    yield f"numbers = {_listed(numbers, 1)}"


def _assembled(space: Any, places: Iterator[int]) -> str:
    if isinstance(space, spaces.Dict):
        return (
            "{"
            + ", ".join(f"{key!r}: {_assembled(part, places)}" for key, part in space.items())
            + "}"
        )
    if isinstance(space, spaces.Tuple):
        return "(" + "".join(f"{_assembled(part, places)}, " for part in space).rstrip() + ")"
    own = list(itertools.islice(places, math.prod(space.shape))) or [0]
    if isinstance(space, spaces.Discrete):
        return f"np.{space.dtype}(numbers[{own[0]}])"
    span = f"{own[0]}:{own[0] + math.prod(space.shape)}"
    return f"np.array(numbers[{span}], np.{space.dtype}).reshape({space.shape})"
