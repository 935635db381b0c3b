"""A network as equations that people can read, and that Python can run."""

import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from neat_gym._internal.arrays import Floats
from neat_gym.activations import BUILT_IN, FUNCTIONS
from neat_gym.errors import InputError, whole_number
from neat_gym.genome.genome import Genome

Term = tuple[float, str | None]
"""A weight, and the variable that it multiplies. A bias has none."""


class Equation(NamedTuple):
    """One node: `variable = activation(sum of terms)`."""

    variable: str
    activation: str
    terms: list[Term]
    is_output: bool


class Formula:
    """Writes the text for `Network.formula` and `Agent.formula`.

    Users' names become distinct Python names, so that none of them can be taken for code.
    """

    def __init__(self, inputs: Sequence[str], outputs: Sequence[str], digits: int) -> None:
        self._digits = whole_number("digits", digits, 1, 17)
        self._taken = set(FUNCTIONS)
        self._inputs = list(map(self._variable, inputs))
        self._outputs = list(map(self._variable, outputs))
        self._preamble: list[str] = []

    def scale_inputs(self, centres: Floats, factors: Floats) -> None:
        """Begin with an equation for each input that is scaled."""
        for index, (centre, factor) in enumerate(zip(centres, factors, strict=True)):
            if centre != 0 or factor != 1:
                raw = self._inputs[index]
                self._inputs[index] = self._variable(f"{raw}_scaled")
                centred = f"({self._sum([(1.0, raw), (-centre, None)])})" if centre else raw
                self._preamble.append(f"{self._inputs[index]} = {self._sum([(factor, centred)])}")

    def of_graph(self, genome: Genome) -> str:
        variables: dict[int, str | None] = dict(enumerate([*self._inputs, None, *self._outputs]))
        for node in genome.nodes:
            if not genome.is_output(node.id):
                variables[node.id] = self._variable(genome.name_of(node.id))
        pasts = {
            node: self._variable(f"{variables[node] or 'bias'}_prev") for node in genome.remembered
        }
        equations = [
            Equation(
                str(variables[node.id]),
                node.activation,
                [
                    (link.weight, (pasts if link.delayed else variables)[link.source])
                    for link in genome.incoming[node.id]
                ],
                genome.is_output(node.id),
            )
            for node in genome.nodes
        ]
        memory = [f"{past} = {variables[node] or 1}" for node, past in pasts.items()]
        if memory:
            memory.insert(0, "# Memory for the next step. It starts at 0.")
        return self._text(equations, memory)

    def of_layers(self, matrices: list[Floats]) -> str:
        """For a substrate. A matrix has a row for each source, and perhaps one of biases."""
        equations = []
        sources = self._inputs
        for layer, matrix in enumerate(matrices, 1):
            is_last = layer == len(matrices)
            hidden = (self._variable(f"h{layer}_{node}") for node in range(matrix.shape[1]))
            targets = self._outputs if is_last else list(hidden)
            for target, weights in zip(targets, matrix.T.tolist(), strict=True):
                terms = list(zip(weights, [*sources, None], strict=False))
                equations.append(Equation(target, "softsign", terms, is_last))
            sources = targets
        return self._text(equations, [])

    def _text(self, equations: list[Equation], memory: list[str]) -> str:
        used = dict.fromkeys(equation.activation for equation in equations)
        lines = [*_definitions(used), *self._preamble, *map(self._line, equations), *memory]
        return "\n".join(lines)

    def _line(self, equation: Equation) -> str:
        value = self._sum(equation.terms)
        if equation.activation != "identity":
            value = f"{equation.activation}({value})"
        if equation.is_output and equation.activation == "sigmoid":
            value = f"2*{value} - 1"
        return f"{equation.variable} = {value}"

    def _sum(self, terms: list[Term]) -> str:
        """Terms of weight zero are left out, and a bias comes last."""
        parts = []
        for weight, variable in sorted(terms, key=lambda term: term[1] is None):
            if weight:
                size = f"{abs(weight):.{self._digits}g}"
                factors = [size] if variable is None else [size] * (size != "1") + [variable]
                parts.append(f"{'-' if weight < 0 else '+'} {'*'.join(factors)}")
        return re.sub("^- ", "-", " ".join(parts).removeprefix("+ ")) or "0"

    def _variable(self, name: str) -> str:
        # ASCII, since Python takes some different letters, such as the micro sign and mu, for one.
        variable = re.sub(r"\W+", "_", name.replace("'", "_dot"), flags=re.ASCII).strip("_") or "x"
        if variable[0].isdigit():
            variable = f"x{variable}"
        while variable in self._taken or keyword.iskeyword(variable):
            variable += "_"
        self._taken.add(variable)
        return variable


def _definitions(activations: Iterable[str]) -> Iterator[str]:
    for name in activations:
        if name in BUILT_IN and name not in ("tanh", "identity"):
            yield f"# {name}(x) = {BUILT_IN[name].text}"


def checked_names(role: str, names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    """`role` is "in" or "out". With no names, they are in0, in1 and so on."""
    if names is None or not len(names):
        return tuple(f"{role}{index}" for index in range(count))
    if isinstance(names, str) or len(names) != count:
        raise InputError(f"expected a list of {count} names for the {role}puts, got {names!r}")
    return tuple(map(str, names))
