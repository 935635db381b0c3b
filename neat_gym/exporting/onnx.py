"""A policy as an ONNX graph over a batch. docs/viewing.md lists its inputs and outputs.

Values are float64 tensors of shape [batch, width]. The graph does the agent's arithmetic in the
agent's order, so it uses no MatMul or ReduceSum, whose order is up to the runtime.
"""

import itertools
import math

import numpy as np
from onnx import ModelProto, helper

from neat_gym._internal.arrays import Floats, Ints
from neat_gym.activations import FUNCTIONS, output_value, softsign
from neat_gym.agent import actions
from neat_gym.agent.agent import Agent
from neat_gym.agent.policy import CENTRE, FACTOR, scaled_input
from neat_gym.agent.spaces import leaves, subscripts
from neat_gym.exporting.onnx_graph import Graph, Tensor
from neat_gym.genome.genome import Genome, Node

OPSET = 17
IR_VERSION = 8
MOST_PRODUCTS = 2**15
"""Held at a time for each row of the batch, so that a large layer needs little memory to run."""

Columns = dict[tuple[int, bool], int]
"""Where each value is in a tensor, by its node and whether it is from the step before."""


def onnx_model(agent: Agent) -> ModelProto:
    graph = Graph()
    inputs = _inputs(graph, agent)
    if agent.network.matrices:
        _add_actions(graph, agent, _layers(graph, agent, inputs))
    else:
        outputs, next_state = _network(graph, agent.genome, inputs)
        _add_actions(graph, agent, outputs)
        if next_state is not None:
            graph.add_output("next_state", next_state, np.float64, (len(agent.genome.remembered),))
    return helper.make_model(
        helper.make_graph(graph.nodes, "policy", graph.inputs, graph.outputs, graph.constants),
        producer_name="neat-gym",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )


def _inputs(graph: Graph, agent: Agent) -> Tensor:
    """The network's inputs: the observation, flattened and scaled."""
    parts = []
    observed = leaves(agent.observation_space, "observation")
    for (path, leaf), part in zip(observed, agent.observations.parts, strict=True):
        values = graph.add_input(f"observation{subscripts(path)}", leaf.dtype, part.shape)
        if part.starts is not None and part.counts is not None:
            values = _one_hot(graph, values, part.starts, part.counts)
        parts.append(graph.cast(values, np.float64))
    scaling = agent.scaling
    inputs: Tensor = graph.apply(scaled_input, graph.join(*parts), scaling[CENTRE], scaling[FACTOR])
    return inputs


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


def _network(graph: Graph, genome: Genome, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
    """The outputs of a directly encoded network, and its next state if it is recurrent.

    Nodes of the same depth and function are computed together, then appended to `values`.
    """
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
        results = graph.apply(FUNCTIONS[activation], totals)
        if is_output:
            results = graph.apply(output_value, results, activation == "sigmoid")
        values = graph.join(values, results)
        for node_id in node_ids:
            columns[node_id, False] = len(columns)

    output_ids = range(genome.n_inputs + 1, genome.n_inputs + 1 + genome.n_outputs)
    outputs = graph.gather(values, [columns[node_id, False] for node_id in output_ids])
    if not remembered:
        return outputs, None
    return outputs, graph.gather(values, [columns[node_id, False] for node_id in remembered])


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
    numbers = graph("Min", graph("Max", unclipped, heads["low"]), heads["high"])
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
