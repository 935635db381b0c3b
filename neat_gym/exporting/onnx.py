"""A policy as an ONNX graph over a batch. docs/viewing.md lists its inputs and outputs."""

import itertools
import math
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from neat_gym.activations import SIGMOID_SLOPE, SINE_LIMIT
from neat_gym.agent import actions
from neat_gym.agent.agent import Agent
from neat_gym.agent.policy import CENTRE, FACTOR, INPUT_LIMIT
from neat_gym.agent.spaces import Leaf, leaves, subscripts
from neat_gym.genome.genome import Genome

OPSET, IR_VERSION = 17, 8


class Graph:
    """Tensors are [batch, width] and float64, as in the library, so that the two agree."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        """Apply an operator to tensors, given by name, and to constants."""
        names = [one if isinstance(one, str) else self._constant(one) for one in arguments]
        self.nodes.append(helper.make_node(operator, names, [f"t{len(self.nodes)}"], **attributes))
        return f"t{len(self.nodes) - 1}"

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return f"c{len(self.constants) - 1}"

    def columns(self, tensor: str, which: Any) -> str:
        return self("Gather", tensor, np.array(which, np.int64), axis=1)

    def clip(self, tensor: str, low: Any, high: Any) -> str:
        return self("Min", self("Max", tensor, low), high)

    def take(self, name: str, dtype: Any, shape: tuple[int, ...]) -> str:
        self.inputs.append(_described(name, dtype, shape))
        return self(
            "Cast", self("Reshape", name, np.array([-1, math.prod(shape)])), to=TensorProto.DOUBLE
        )

    def give(self, name: str, tensor: str, dtype: Any, shape: tuple[int, ...]) -> None:
        self.outputs.append(_described(name, dtype, shape))
        cast = self(
            "Cast",
            self("Reshape", tensor, np.array([-1, *shape])),
            to=self.outputs[-1].type.tensor_type.elem_type,
        )
        self.nodes.append(helper.make_node("Identity", [cast], [name]))


def _described(name: str, dtype: Any, shape: tuple[int, ...]) -> Any:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), ["batch", *shape]
    )


def onnx_model(agent: Agent) -> ModelProto:
    op = Graph()
    inputs = _inputs(op, agent)
    _actions(
        op,
        agent,
        _sheets(op, agent, inputs)
        if agent.network.matrices
        else _network(op, agent.genome, inputs),
    )
    graph = helper.make_graph(op.nodes, "policy", op.inputs, op.outputs, op.constants)
    return helper.make_model(
        graph,
        producer_name="neat-gym",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )


def _inputs(op: Graph, agent: Agent) -> str:
    parts = []
    for (path, leaf), part in zip(
        leaves(agent.observation_space, "observation"), agent.observations.parts, strict=True
    ):
        values = op.take(f"observation{subscripts(path)}", leaf.dtype, part.shape)
        if part.starts is not None and part.counts is not None:
            options = np.concatenate(
                [
                    start + np.arange(count)
                    for start, count in zip(part.starts, part.counts, strict=True)
                ]
            )
            repeated = op.columns(
                op("Cast", values, to=TensorProto.INT64),
                np.arange(len(part.counts)).repeat(part.counts),
            )
            values = op("Cast", op("Equal", repeated, options), to=TensorProto.DOUBLE)
        parts.append(values)
    scaled = op(
        "Mul", op("Sub", op("Concat", *parts, axis=1), agent.scaling[CENTRE]), agent.scaling[FACTOR]
    )
    return op.clip(scaled, -INPUT_LIMIT, INPUT_LIMIT)


def _function(op: Graph, name: str, x: str, is_output: bool) -> str:
    match name:
        case "sigmoid":
            stretched = op("Tanh", op("Mul", x, SIGMOID_SLOPE / 2))
            return stretched if is_output else op("Add", op("Mul", stretched, 0.5), 0.5)
        case "tanh":
            return op("Tanh", x)
        case "sine":
            return op("Sin", op("Clip", x, -SINE_LIMIT, SINE_LIMIT))
        case "gaussian":
            return op("Exp", op("Neg", op("Mul", x, x)))
        case "softsign":
            return op("Div", x, op("Add", op("Abs", x), 1.0))
    return op.clip(x if name == "linear" else op("Abs", x), -1.0, 1.0)


def _sheets(op: Graph, agent: Agent, values: str) -> str:
    substrate = agent.network.encoding.substrate
    assert substrate is not None
    for n_sources, matrix in zip(substrate.sizes, agent.network.matrices, strict=False):
        totals = op("Add", op("MatMul", values, matrix[:n_sources]), matrix[n_sources:].sum(axis=0))
        values = _function(op, "softsign", totals, is_output=False)
    return values


def _network(op: Graph, genome: Genome, values: str) -> str:
    """Nodes of one depth and function are one matrix product, whose result joins `values`."""
    values = op("Pad", values, np.array([0, 0, 0, 1]), 1.0)  # the bias
    column = {(node, False): node for node in range(genome.n_inputs + 1)}
    remembered = genome.remembered
    if remembered:
        values = op("Concat", values, op.take("state", np.float64, (len(remembered),)), axis=1)
        column |= {(node, True): len(column) + place for place, node in enumerate(remembered)}

    def kind(node: Any) -> tuple[int, str, bool]:
        return genome.depths[node.id], node.activation, genome.is_output(node.id)

    for (_, function, is_output), group in itertools.groupby(sorted(genome.nodes, key=kind), kind):
        nodes = [node.id for node in group]
        weights = np.zeros((len(column), len(nodes)))
        for place, node in enumerate(nodes):
            for link in genome.incoming[node]:
                weights[column[link.source, link.delayed], place] = link.weight
        used = np.union1d(np.flatnonzero(weights.any(axis=1)), [genome.n_inputs])
        results = _function(
            op, function, op("MatMul", op.columns(values, used), weights[used]), is_output
        )
        values = op("Concat", values, results, axis=1)
        column |= {(node, False): len(column) + place for place, node in enumerate(nodes)}
    if remembered:
        op.give(
            "next_state",
            op.columns(values, [column[node, False] for node in remembered]),
            np.float64,
            (len(remembered),),
        )
    return op.columns(
        values, [column[genome.n_inputs + 1 + output, False] for output in range(genome.n_outputs)]
    )


def _actions(op: Graph, agent: Agent, outputs: str) -> None:
    heads, state = agent.actions.heads, op.outputs[:]
    firsts = heads["n_outputs"].cumsum() - heads["n_outputs"]
    # Every head is worked out every way, side by side, and then takes the column for its kind.
    y = op.columns(outputs, firsts)
    stretched = [
        op("Div", one, op("Sub", actions.STRETCH, op("Abs", one)))
        for one in (op("Mul", op("Add", y, 1.0), 0.5), y)
    ]
    choosing = np.flatnonzero(heads["kind"] == actions.CHOICE)
    chosen = [
        op(
            "Cast",
            op(
                "ArgMax",
                op.columns(outputs, firsts[head] + np.arange(heads["n_outputs"][head])),
                axis=1,
            ),
            to=TensorProto.DOUBLE,
        )
        for head in choosing
    ]
    places = heads["kind"].astype(np.int64) * len(heads) + np.arange(len(heads))
    places[choosing] = actions.CHOICE * len(heads) + np.arange(len(choosing))
    y = op.columns(op("Concat", y, *stretched, *chosen, axis=1), places)
    numbers = op.clip(
        op("Add", op("Mul", y, heads["reach"]), heads["origin"]), heads["low"], heads["high"]
    )

    first = 0
    op.outputs.clear()
    for path, leaf in agent.actions.leaves:
        own = op.columns(numbers, first + np.arange(size := math.prod(leaf.shape or ())))
        op.give(
            f"action{subscripts(path)}",
            own if _is_float(leaf) else op("Round", own),
            leaf.dtype,
            leaf.shape or (),
        )
        first += size
    op.outputs += state


def _is_float(leaf: Leaf) -> bool:
    return np.dtype(leaf.dtype).kind == "f"
