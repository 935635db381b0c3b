"""A policy as an ONNX graph over a batch. docs/viewing.md lists its inputs and outputs.

Values are float64 tensors of shape [batch, width], unless float32 is asked for. The graph does the
agent's arithmetic in the agent's order, so it uses no MatMul or ReduceSum, whose order is up to the
runtime.
"""

import itertools
import math

import numpy as np
from onnx import ModelProto, helper

from neat_gym._internal.arrays import Floats, Ints
from neat_gym.activations import CODES, N_WITHIN_ONE, SIGMOID_SLOPE, output_value, softsign
from neat_gym.agent import actions
from neat_gym.agent.agent import Agent
from neat_gym.agent.images import Blocks
from neat_gym.agent.interface import Interface
from neat_gym.agent.policy import CENTRE, FACTOR, STAND_IN, scaled_input
from neat_gym.agent.spaces import Path, leaves, subscripts
from neat_gym.errors import InputError
from neat_gym.exporting.onnx_graph import Graph, Tensor
from neat_gym.exporting.source import steps_of
from neat_gym.genome.genome import Genome, Node

OPSET = 17
IR_VERSION = 8
MOST_PRODUCTS = 2**15
"""Held at a time for each row of the batch, so that a large layer needs little memory to run."""
TANH_SLOPES = {"tanh": 1.0, "sigmoid": SIGMOID_SLOPE / 2}
"""As outputs, these functions are the tanh of this many times their sum."""
FLOAT64_SATURATION = 18.7
"""From about here on, a tanh in float64 is exactly 1."""

Columns = dict[tuple[int, bool], int]
"""Where each value is in a tensor, by its node and whether it is from the step before."""


def onnx_model(agent: Agent, float32: bool) -> ModelProto:
    graph = Graph(float32)
    observed = {
        path: graph.add_input(f"observation{subscripts(path)}", leaf.dtype, leaf.shape or ())
        for path, leaf in leaves(agent.observation_space, "observation")
    }
    inputs = _inputs(graph, agent, observed)
    next_state = None
    if agent.network.matrices:
        outputs = _layers(graph, agent, inputs)
    else:
        outputs, next_state = _network(graph, agent, inputs)
    if agent.interface.masks:
        outputs = _overruled(graph, agent.interface, observed, outputs)
    _add_actions(graph, agent, outputs)
    if next_state is not None:
        graph.add_output("next_state", next_state, np.float64, (len(agent.genome.remembered),))
    return helper.make_model(
        helper.make_graph(graph.nodes, "policy", graph.inputs, graph.outputs, graph.constants),
        producer_name="neat-gym",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )


def _inputs(graph: Graph, agent: Agent, observed: dict[Path, Tensor]) -> Tensor:
    """The network's inputs: the observation, flattened and scaled."""
    parts = []
    for part in agent.observations.parts:
        values = observed[part.path]
        if part.starts is not None and part.counts is not None:
            values = _one_hot(graph, values, part.starts, part.counts)
        values = graph.cast(values, np.float64)
        if part.pyramid is None:
            parts.append(values)
            continue
        for shape, blocks, divisor in part.pyramid.levels:
            values = graph("Div", _block_sums(graph, values, shape, blocks), divisor)
            parts.append(values)
    scaling = agent.scaling
    inputs: Tensor = graph.apply(scaled_input, graph.join(*parts), scaling[CENTRE], scaling[FACTOR])
    if len(scaling) > STAND_IN:  # what a Clip makes of NaN is up to the runtime
        return graph("Where", graph("IsNaN", graph.join(*parts)), scaling[STAND_IN], inputs)
    return inputs


def _block_sums(graph: Graph, values: Tensor, shape: tuple[int, ...], blocks: Blocks) -> Tensor:
    """As `Pyramid` adds them. Zeros fill up the blocks at the edge."""
    lengths = list(shape)
    for axis, block in enumerate(blocks):
        if block > 1:
            before = math.prod(lengths[:axis])
            after = math.prod(lengths[axis + 1 :])
            lines = graph("Reshape", values, np.array([-1, before, lengths[axis], after]))
            lines = graph("Pad", lines, np.array([0, 0, 0, 0, 0, 0, -lengths[axis] % block, 0]))
            lengths[axis] = math.ceil(lengths[axis] / block)
            lines = graph("Reshape", lines, np.array([-1, before * lengths[axis], block, after]))
            values = graph("Gather", graph("CumSum", lines, np.array(2)), np.array(-1), axis=2)
    return graph("Flatten", values, axis=1)


def _overruled(
    graph: Graph, interface: Interface, observed: dict[Path, Tensor], outputs: Tensor
) -> Tensor:
    """As `masks.overrule`. An output decides at most two options, so two passes cover them all."""
    options = interface.options
    if interface.masks == "info":
        parts = [graph.add_input("mask", np.int8, (len(options),))]
    else:
        parts = [observed[path] for path in interface.mask_paths]
    mask = _with_bias(graph, graph.join(*(graph.cast(part, np.float64) for part in parts)))
    is_second = np.diff(options["output"], prepend=-1) == 0
    for chosen in (np.flatnonzero(~is_second), np.flatnonzero(is_second)):
        entries = np.full(interface.actions.size, len(options))  # the column of ones
        entries[options["output"][chosen]] = chosen
        is_illegal = graph("Equal", graph.gather(mask, entries), 0.0)
        outputs = graph(
            "Where", is_illegal, np.append(options["if_illegal"], 0.0)[entries], outputs
        )
    return outputs


def _one_hot(graph: Graph, values: Tensor, starts: Ints, counts: Ints) -> Tensor:
    options = [start + np.arange(count) for start, count in zip(starts, counts, strict=True)]
    repeated = graph.gather(graph.cast(values, np.int64), np.arange(len(counts)).repeat(counts))
    return graph("Equal", repeated, np.concatenate(options))


def _with_bias(graph: Graph, values: Tensor) -> Tensor:
    """`values`, with a last column of ones."""
    return graph("Pad", values, np.array([0, 0, 0, 1]), 1.0)


def _weighted_sums(graph: Graph, values: Tensor, sources: Ints, weights: Floats) -> Tensor:
    """For each column of `weights`, the sum of `values[:, sources] * weights` in row order.

    `sources` has the shape of `weights`, or a single column if all the sums read the same values.
    """
    rows_at_a_time = max(1, MOST_PRODUCTS // weights.shape[1])
    running_totals = None
    for first in range(0, len(weights), rows_at_a_time):
        rows = slice(first, first + rows_at_a_time)
        terms = graph("Mul", graph.gather(values, sources[rows]), weights[rows])
        if running_totals is not None:
            terms = graph.join(graph.gather(running_totals, [-1]), terms)
        running_totals = graph("CumSum", terms, np.array(1))
    assert running_totals is not None
    return graph.gather(running_totals, -1)


def _layers(graph: Graph, agent: Agent, values: Tensor) -> Tensor:
    """The outputs of a substrate."""
    for matrix in agent.network.matrices:
        sources = np.arange(len(matrix))[:, None]  # without biases, this stops short of the ones
        totals = _weighted_sums(graph, _with_bias(graph, values), sources, matrix)
        values = graph.apply(softsign, totals)
    return values


def _network(graph: Graph, agent: Agent, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
    """The outputs of a directly encoded network, and its next state if it is recurrent.

    Nodes of the same depth and function are computed together, then appended to `values`.
    """
    genome = agent.genome
    values = _with_bias(graph, inputs)
    columns: Columns = {(node, False): node for node in range(genome.n_inputs + 1)}
    remembered = genome.remembered
    if remembered:
        values = graph.join(values, graph.add_input("state", np.float64, (len(remembered),)))
        for node_id in remembered:
            columns[node_id, True] = len(columns)

    def group_of(node: Node) -> tuple[int, str, bool]:
        return genome.depths[node.id], node.activation, genome.is_output(node.id)

    ordered = sorted(genome.nodes, key=lambda node: (group_of(node), len(genome.incoming[node.id])))
    for (_, activation, is_output), group in itertools.groupby(ordered, group_of):
        node_ids = [node.id for node in group]
        totals = _link_sums(graph, genome, node_ids, values, columns)
        results = _activated(graph, activation, totals)
        if is_output and CODES[activation] < N_WITHIN_ONE:
            results = graph.apply(output_value, results, activation == "sigmoid")
        values = graph.join(values, results)
        for node_id in node_ids:
            columns[node_id, False] = len(columns)

    output_ids = range(genome.n_inputs + 1, genome.n_inputs + 1 + genome.n_outputs)
    outputs = graph.gather(values, [columns[node_id, False] for node_id in output_ids])
    if graph.float32:
        outputs = _unsaturated_choices(graph, agent, outputs, values, columns)
    if not remembered:
        return outputs, None
    return outputs, graph.gather(values, [columns[node_id, False] for node_id in remembered])


def _activated(graph: Graph, activation: str, totals: Tensor) -> Tensor:
    values = totals
    for function in steps_of(activation):
        try:
            values = graph.apply(function, values)
        except InputError as error:
            raise InputError(f"the activation {activation!r} cannot be exported: {error}") from None
    if not isinstance(values, Tensor):  # the function is a constant
        return graph("Add", graph("Mul", totals, 0.0), float(values))
    return values


def _unsaturated_choices(
    graph: Graph, agent: Agent, outputs: Tensor, values: Tensor, columns: Columns
) -> Tensor:
    """`outputs`, with those of a choice replaced by their sums, which are in the same order.

    In float32 a tanh is 1 from about 9 on, so options would tie that the agent tells apart.
    """
    genome = agent.genome
    heads = agent.actions.heads
    is_choice = (heads["kind"] == actions.CHOICE).repeat(heads["n_outputs"])
    nodes = [node for node in genome.nodes if genome.is_output(node.id)]
    if not is_choice.any() or any(node.activation not in TANH_SLOPES for node in nodes):
        return outputs
    nodes.sort(key=lambda node: len(genome.incoming[node.id]))
    node_ids = [node.id for node in nodes]
    slopes = np.array([TANH_SLOPES[node.activation] for node in nodes])
    sums = graph("Mul", _link_sums(graph, genome, node_ids, values, columns), slopes)
    sums = graph("Clip", sums, -FLOAT64_SATURATION, FLOAT64_SATURATION)
    return graph("Where", is_choice, graph.gather(sums, np.argsort(node_ids)), outputs)


def _link_sums(
    graph: Graph, genome: Genome, node_ids: list[int], values: Tensor, columns: Columns
) -> Tensor:
    """The weighted sum of each node's links. The nodes must be sorted by their number of links.

    Nodes that are summed together are padded with zero weights to the same number of links. Only
    those within a factor of two go together, so the padding at most doubles the file.
    """
    sums = []
    link_lists = [genome.incoming[node_id] for node_id in node_ids]
    for _, group in itertools.groupby(link_lists, lambda links: len(links).bit_length()):
        similar = list(group)
        shape = (max(len(similar[-1]), 1), len(similar))
        sources = np.full(shape, genome.n_inputs)  # the padding reads the bias
        weights = np.zeros(shape)
        for place, links in enumerate(similar):
            sources[: len(links), place] = [columns[link.source, link.delayed] for link in links]
            weights[: len(links), place] = [link.weight for link in links]
        sums.append(_weighted_sums(graph, values, sources, weights))
    return graph.join(*sums)


def _add_actions(graph: Graph, agent: Agent, outputs: Tensor) -> None:
    """Declare an output of the graph for each simple part of the action space."""
    heads = agent.actions.heads
    y = _head_values(graph, agent, outputs)
    unclipped = graph("Add", graph("Mul", y, heads["reach"]), heads["origin"])
    low, high = heads["low"], heads["high"]
    if graph.float32:
        low, high = _float32_from(low), -_float32_from(-high)
    numbers = graph("Min", graph("Max", unclipped, low), high)
    first = 0
    for path, leaf in agent.actions.leaves:
        shape = leaf.shape or ()
        end = first + math.prod(shape)
        action = graph.gather(numbers, np.arange(first, end).reshape(shape))
        if np.dtype(leaf.dtype).kind != "f":
            action = graph("Round", action)
        elif leaf.dtype == np.float16:
            action = _round_to_float16(graph, action)
        graph.add_output(f"action{subscripts(path)}", action, leaf.dtype, shape)
        first = end


def _float32_from(bounds: Floats) -> Floats:
    """The least float32 values that are not below these, so that an action stays in its space."""
    with np.errstate(over="ignore"):
        nearest = bounds.astype(np.float32)
    return np.where(nearest < bounds, np.nextafter(nearest, np.float32(np.inf)), nearest)


def _head_values(graph: Graph, agent: Agent, outputs: Tensor) -> Tensor:
    """The value y of each `Head`. Heads are computed kind by kind, then put back in order."""
    heads = agent.actions.heads
    firsts = heads["n_outputs"].cumsum(dtype=np.int64) - heads["n_outputs"]
    stretches = {actions.ONE_SIDED: actions.stretch_one_sided, actions.UNBOUNDED: actions.stretch}
    parts = []
    order = []
    for kind, n_outputs in sorted(set(heads[["kind", "n_outputs"]].tolist())):
        alike = np.flatnonzero((heads["kind"] == kind) & (heads["n_outputs"] == n_outputs))
        if kind == actions.CHOICE:
            options = graph.gather(outputs, firsts[alike, None] + np.arange(n_outputs))
            best = graph("ArgMax", options, axis=2, keepdims=0)  # the first wins a tie
            y = graph.cast(best, np.float64)
        else:
            y = graph.gather(outputs, firsts[alike])
        if kind in stretches:
            y = graph.apply(stretches[kind], y)
        parts.append(y)
        order.append(alike)
    return graph.gather(graph.join(*parts), np.argsort(np.concatenate(order)))


def _round_to_float16(graph: Graph, values: Tensor) -> Tensor:
    """The nearest float16 values, as float64.

    A Cast alone would go by way of float32 in onnxruntime, and rounding twice can end elsewhere.
    """
    # Float16 values are 2**-24 apart below 2**-13, and twice as far after each power of two.
    powers = 2.0 ** np.arange(-13, 16)
    sizes = graph("Unsqueeze", graph("Abs", values), np.array([-1]))
    passed = graph.cast(graph("GreaterOrEqual", sizes, powers), np.int64)
    n_passed = graph("ReduceSum", passed, np.array([-1]), keepdims=0)
    spacing = graph("Gather", 2.0 ** np.arange(-24, 6), n_passed)
    return graph("Mul", graph("Round", graph("Div", values, spacing)), spacing)
