"""A policy as a Python file that people can read. It needs only NumPy.

The file holds copies of the scalar functions that the kernels use, and adds each node's links in
the kernels' order, so it computes the same bits as the agent.
"""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from neat_gym._internal.maths import clip
from neat_gym.activations import CODES, N_WITHIN_ONE, output_value, softsign
from neat_gym.agent import actions
from neat_gym.agent.agent import Agent
from neat_gym.agent.masks import MASK_KEY, flat_mask
from neat_gym.agent.policy import CENTRE, FACTOR, INPUT_LIMIT, STAND_IN
from neat_gym.agent.spaces import subscripts
from neat_gym.exporting.source import source_of, steps_of, with_dependencies
from neat_gym.genome.genome import Genome, Link

TEMPLATE = '''"""A policy evolved with neat-gym.

Call `reset` before each episode, then `act` on each raw observation.

The functions below the class round exactly as they did in training. Those of `math` and NumPy
differ in the last bit, which is enough to change an action when two outputs tie.
"""

from __future__ import annotations

import math

import numpy as np


class Policy:
    def __init__(self):
        self.reset()

    def reset(self):
        """Clear the memory: the values that delayed links read from the step before."""
        self.past = {memory}

    def act(self, {parameters}):
{body}


{functions}


{constants}
'''
REQUIRING_MASK = [
    "if mask is None:",
    f"""    raise ValueError('this policy needs the legal moves: mask=info["{MASK_KEY}"]')""",
]
TERMS_PER_LINE = 2
NUMBERS_PER_LINE = 4


# These functions are never called here. Their source is copied into the exported file.


def scaled(observed: np.ndarray, centre: np.ndarray, factor: np.ndarray) -> np.ndarray:
    inputs: np.ndarray = np.clip((observed - centre) * factor, -INPUT_LIMIT, INPUT_LIMIT)
    if np.isnan(inputs).any():
        raise ValueError("no action follows from an observation with NaN")
    return inputs


def scaled_or_stood_in(
    observed: np.ndarray, centre: np.ndarray, factor: np.ndarray, stand_in: np.ndarray
) -> np.ndarray:
    inputs = np.clip((observed - centre) * factor, -INPUT_LIMIT, INPUT_LIMIT)
    return np.where(np.isnan(inputs), stand_in, inputs)


def overruled(y: list[float], legal: np.ndarray, options: list[tuple[int, float]]) -> list[float]:
    """Each option names the output that decides it, and a value that rules it out."""
    y = list(y)
    for is_legal, (output, if_illegal) in zip(legal, options, strict=True):
        if not is_legal:
            y[output] = if_illegal
    return y


def block_sums(image: np.ndarray, blocks: tuple[int, ...]) -> np.ndarray:
    """Added in a fixed order, which `sum` does not promise. Blocks at the edge may be smaller."""
    for axis, block in enumerate(blocks):
        if block > 1:
            lines = image.swapaxes(0, axis)
            sums = lines[::block].astype(np.float64)
            for offset in range(1, block):
                more = lines[offset::block]
                sums[: len(more)] += more
            image = sums.swapaxes(0, axis)
    return image


def pyramid(image: np.ndarray, levels: list[tuple[tuple[int, ...], float]]) -> np.ndarray:
    """Ever coarser copies of an image, each from the one before."""
    copies = []
    for blocks, divisor in levels:
        image = block_sums(image, blocks) / divisor
        copies.append(image.ravel())
    return np.concatenate(copies)


def one_hot(values: np.ndarray, starts: list[int], counts: list[int]) -> np.ndarray:
    places = np.ravel(values).astype(np.int64) - starts
    rows = [np.eye(1, count, places[index])[0] for index, count in enumerate(counts)]
    return np.concatenate(rows)


def add_up(terms: list[float]) -> float:
    """From left to right. Python's `sum` compensates for rounding, which the kernels do not."""
    total = 0.0
    for term in terms:
        total += term
    return total


def weighted_sums(sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`sources @ weights`, added in the order of the sources, which `@` does not promise."""
    totals = np.zeros(weights.shape[1])
    for source in np.flatnonzero(sources):
        totals += sources[source] * weights[source]
    return totals


class Calls:
    """Writes the text of function calls, and remembers which functions the file must define.

    `python_source` makes one for each file.
    """

    def __init__(self) -> None:
        self.functions: dict[Callable[..., Any], None] = {}
        """An ordered set, so that one agent always gives the same text."""

    def __call__(self, function: Callable[..., Any], *arguments: str) -> str:
        self.functions[function] = None
        return f"{function.__name__}({', '.join(arguments)})"


def python_source(agent: Agent) -> str:
    """The text of the file. A user's text enters only through `repr`, so it cannot become code."""
    call = Calls()
    matrices = agent.network.matrices
    body = [
        *(REQUIRING_MASK if agent.interface.masks == "info" else []),
        *_input_lines(call, agent),
        "",
        *(_layer_lines(call, agent) if matrices else _graph_lines(call, agent.genome)),
        "",
        *_mask_lines(call, agent),
        *_action_lines(call, agent),
    ]
    functions = []
    constants = []
    for name, value in with_dependencies(call.functions).items():
        if callable(value):
            functions.append(source_of(value))
        else:
            constants.append(f"{name} = {_constant(value)}")
    arrays = {"CENTRE": agent.scaling[CENTRE], "FACTOR": agent.scaling[FACTOR]}
    if len(agent.scaling) > STAND_IN:
        arrays["STAND_IN"] = agent.scaling[STAND_IN]
    if agent.interface.masks:
        options = [
            f"({output}, {_number(value)})" for output, value in agent.interface.options.tolist()
        ]
        constants.append(f"OPTIONS = {_list(options, NUMBERS_PER_LINE)}")
    arrays |= {f"WEIGHTS_{layer}": matrix for layer, matrix in enumerate(matrices, 1)}
    constants += [f"{name} = np.array({_array(array)})" for name, array in arrays.items()]
    return TEMPLATE.format(
        memory=repr({_variable(agent.genome, node): 0.0 for node in agent.genome.remembered}),
        parameters="observation, mask=None" if agent.interface.masks else "observation",
        body=textwrap.indent("\n".join(body), " " * 8),
        functions="\n\n\n".join(functions),
        constants="\n".join(constants),
    )


def _constant(value: float | tuple[float, ...]) -> str:
    return _array(np.array(value)) if isinstance(value, tuple) else _number(value)


def _number(value: float) -> str:
    return repr(value).replace("inf", "math.inf")


def _array(array: np.ndarray) -> str:
    if array.ndim == 2:
        return _list(map(_array, array), 1)
    return _list(map(repr, array.tolist()), NUMBERS_PER_LINE)


def _list(items: Iterable[str], per_line: int) -> str:
    """The text of a list, on one line if it is short."""
    items = list(items)
    if len(items) <= per_line:
        return f"[{', '.join(items)}]"
    lines = [", ".join(items[first : first + per_line]) for first in range(0, len(items), per_line)]
    return "[\n" + textwrap.indent(",\n".join(lines), "    ") + ",\n]"


def _input_lines(call: Calls, agent: Agent) -> Iterator[str]:
    """Statements that turn `observation` into the inputs `x`."""
    parts = []
    for part in agent.observations.parts:
        value = f"observation{subscripts(part.path)}"
        if part.pyramid is not None:
            levels = [(level.blocks, level.divisor) for level in part.pyramid.levels]
            parts.append(call(pyramid, f"np.asarray({value})", repr(levels)))
        elif part.starts is None or part.counts is None:
            parts.append(f"np.ravel({value})")
        else:
            parts.append(call(one_hot, value, str(part.starts.tolist()), str(part.counts.tolist())))
    yield f"x = np.concatenate({_list(parts, 1)}, dtype=float)"
    if len(agent.scaling) > STAND_IN:
        yield f"x = {call(scaled_or_stood_in, 'x', 'CENTRE', 'FACTOR', 'STAND_IN')}"
    else:
        yield f"x = {call(scaled, 'x', 'CENTRE', 'FACTOR')}"


def _variable(genome: Genome, node: int) -> str:
    if node < genome.n_inputs:
        return f"x[{node}]"
    if node == genome.n_inputs:  # the bias
        return "1.0"
    if genome.is_output(node):
        return f"y[{node - genome.n_inputs - 1}]"
    return f"h{node}"


def _term(genome: Genome, link: Link) -> str:
    source = _variable(genome, link.source)
    if link.delayed:
        source = f"self.past[{source!r}]"
    return f"{link.weight!r} * {source}"


def _graph_lines(call: Calls, genome: Genome) -> Iterator[str]:
    """Statements that compute the outputs `y`, one node at a time."""
    yield "x = x.tolist()"
    yield f"y = [0.0] * {genome.n_outputs}"
    for node in genome.nodes:
        terms = [_term(genome, link) for link in genome.incoming[node.id]]
        value = call(add_up, _list(terms, TERMS_PER_LINE))
        for function in steps_of(node.activation):
            value = call(function, value)
        if genome.is_output(node.id) and CODES[node.activation] < N_WITHIN_ONE:
            value = call(output_value, value, f"from_sigmoid={node.activation == 'sigmoid'}")
        yield f"{_variable(genome, node.id)} = {value}"
    if genome.remembered:
        variables = [_variable(genome, node) for node in genome.remembered]
        yield "self.past = {" + ", ".join(f"{name!r}: {name}" for name in variables) + "}"


def _layer_lines(call: Calls, agent: Agent) -> Iterator[str]:
    """Statements that compute the outputs `y` of a substrate, one layer at a time."""
    substrate = agent.network.encoding.substrate
    assert substrate is not None
    sources = "np.append(x, 1.0)" if substrate.bias else "x"
    for layer in range(1, len(substrate.sizes)):
        result = "y" if layer == len(substrate.sizes) - 1 else "x"
        yield f"{result} = {call(softsign, call(weighted_sums, sources, f'WEIGHTS_{layer}'))}"


def _mask_lines(call: Calls, agent: Agent) -> Iterator[str]:
    """Statements that keep the outputs `y` to the legal moves."""
    interface = agent.interface
    if interface.masks == "observation":
        parts = ", ".join(f"observation{subscripts(path)}" for path in interface.mask_paths)
        yield f"mask = [{parts}] if mask is None else mask"
    if interface.masks:
        legal = call(flat_mask, "mask", repr(interface.choice_paths), "len(OPTIONS)")
        yield f"y = {call(overruled, 'y', legal, 'OPTIONS')}"


def _action_lines(call: Calls, agent: Agent) -> Iterator[str]:
    """Statements that return the action for the outputs `y`."""
    numbers = []
    first = 0
    for head in map(actions.Head._make, agent.actions.heads.tolist()):
        y = f"y[{first}]"
        if head.kind == actions.ONE_SIDED:
            y = call(actions.stretch_one_sided, y)
        elif head.kind == actions.UNBOUNDED:
            y = call(actions.stretch, y)
        elif head.kind == actions.CHOICE:
            y = f"np.argmax(y[{first}:{first + head.n_outputs}])"
        unclipped = f"{head.origin!r} + {head.reach!r} * {y}"
        number = call(clip, unclipped, _number(head.low), _number(head.high))
        numbers.append(f"np.rint({number})" if head.rounding == actions.WHOLE else number)
        first += head.n_outputs
    yield f"numbers = np.array({_list(numbers, 1)})"
    yield f"return {_action(agent.action_space, 0)[0]}"


def _action(space: Any, first: int) -> tuple[str, int]:
    """The text of the action made of `numbers[first:]`, and the index after its last number."""
    if isinstance(space, spaces.Discrete):
        return f"np.{space.dtype}(numbers[{first}])", first + 1
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        end = first + math.prod(space.shape)
        return f"numbers[{first}:{end}].astype(np.{space.dtype}).reshape({space.shape})", end
    parts = []
    for part in space.values() if isinstance(space, spaces.Dict) else space:
        text, first = _action(part, first)
        parts.append(text)
    if isinstance(space, spaces.Dict):
        items = [f"{key!r}: {text}" for key, text in zip(space, parts, strict=True)]
        return "{" + ", ".join(items) + "}", first
    return "(" + " ".join(f"{text}," for text in parts) + ")", first
