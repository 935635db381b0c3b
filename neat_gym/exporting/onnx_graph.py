"""Builds ONNX graphs, and translates the kernels' scalar functions into them.

ONNX's own Tanh, Exp and Sin round differently in each runtime. So a function is translated from
its source, operation by operation, into operators whose results IEEE 754 fixes.

A function may use assignments, one final `return`, arithmetic, single comparisons, `&`, `|`,
`a if c else b`, tuples, constants, `abs`, `np.rint`, `np.floor`, and other such functions.
"""

import ast
import builtins
import operator
from collections import ChainMap
from collections.abc import Callable, MutableMapping
from types import FunctionType
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from neat_gym._internal.maths import clip, exp, power_of_two, sin, tanh
from neat_gym.errors import InputError
from neat_gym.exporting.source import syntax_of

OPERATORS: dict[type[ast.AST], tuple[str, Callable[..., Any]]] = {
    ast.Add: ("Add", operator.add),
    ast.Sub: ("Sub", operator.sub),
    ast.Mult: ("Mul", operator.mul),
    ast.Div: ("Div", operator.truediv),
    ast.USub: ("Neg", operator.neg),
    ast.BitAnd: ("And", operator.and_),
    ast.BitOr: ("Or", operator.or_),
    ast.Eq: ("Equal", operator.eq),
    ast.Lt: ("Less", operator.lt),
    ast.LtE: ("LessOrEqual", operator.le),
    ast.Gt: ("Greater", operator.gt),
    ast.GtE: ("GreaterOrEqual", operator.ge),
}
"""For each of Python's operators: its name in ONNX, and the function to use on constants."""
BUILT_IN: dict[Any, str] = {abs: "Abs", np.rint: "Round", np.floor: "Floor", clip: "Clip"}
"""Functions that ONNX has an exact operator for."""
NEARLY_BUILT_IN: dict[Any, str] = {tanh: "Tanh", exp: "Exp", sin: "Sin"}
"""In float32 nothing is exact, so the runtime's own versions will do."""
NEUTRAL = {"Add": 0.0, "Sub": 0.0, "Mul": 1.0, "Div": 1.0}
"""The constant with which each of these operators does nothing."""

Variables = MutableMapping[str, Any]


class Tensor(str):
    """The name of a value in a graph.

    `Graph` returns these, and takes any other argument to be a constant.
    """


class Graph:
    """An ONNX graph under construction. `onnx_model` fills one in.

    `graph("Mul", x, 2.0)` adds an operator and returns its result.
    """

    def __init__(self, float32: bool) -> None:
        self.float32 = float32
        """Whether every float64 becomes a float32, in inputs and outputs too."""
        self._built_in = BUILT_IN | NEARLY_BUILT_IN if float32 else BUILT_IN
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._scalars: dict[str, Tensor] = {}

    def __call__(self, name: str, *arguments: Any, **attributes: Any) -> Tensor:
        if name in NEUTRAL and any(_is_nearly(one, NEUTRAL[name]) for one in arguments):
            return self._keep_from_optimiser(name, *arguments)
        inputs = [one if isinstance(one, Tensor) else self._constant(one) for one in arguments]
        result = Tensor(f"t{len(self.nodes)}")
        self.nodes.append(helper.make_node(name, inputs, [result], **attributes))
        return result

    def _keep_from_optimiser(self, name: str, left: Any, right: Any) -> Tensor:
        """The same arithmetic, in a form that onnxruntime will not take for doing nothing.

        It drops `x * c` and `x + c` if the lone constant c is 1 or 0 *when rounded to float32*.
        """
        if name == "Add":
            return self("Sum", left, right)
        left, right = (
            self("Neg", one) if isinstance(one, Tensor) else -one for one in (left, right)
        )
        if name == "Sub":
            return self("Sum", self("Neg", left), right)
        return self(name, left, right)

    def _constant(self, value: Any) -> Tensor:
        is_scalar = isinstance(value, float)
        if is_scalar and value.hex() in self._scalars:
            return self._scalars[value.hex()]
        name = Tensor(f"c{len(self.constants)}")
        array = np.asarray(value)
        with np.errstate(over="ignore"):  # a bound beyond float32 is as good as none
            array = array.astype(self._stored_type(array.dtype))
        self.constants.append(numpy_helper.from_array(array, name))
        if is_scalar:
            self._scalars[value.hex()] = name
        return name

    def gather(self, tensor: Tensor, indices: Any) -> Tensor:
        """`tensor[:, indices]`, for an array of indices of any shape."""
        return self("Gather", tensor, np.asarray(indices, np.int64), axis=1)

    def join(self, *tensors: Tensor) -> Tensor:
        """These tensors, concatenated along the axis after the batch."""
        return tensors[0] if len(tensors) == 1 else self("Concat", *tensors, axis=1)

    def cast(self, tensor: Tensor, dtype: Any) -> Tensor:
        return self("Cast", tensor, to=self._element_type(dtype))

    def add_input(self, name: str, dtype: Any, shape: tuple[int, ...]) -> Tensor:
        """Declare a batch of arrays as an input, and return it as [batch, width]."""
        self.inputs.append(self._description(name, dtype, shape))
        return self("Flatten", Tensor(name), axis=1)

    def add_output(self, name: str, tensor: Tensor, dtype: Any, shape: tuple[int, ...]) -> None:
        """Declare a tensor of shape [batch, *shape] as an output, cast to `dtype`."""
        self.outputs.append(self._description(name, dtype, shape))
        self.nodes.append(helper.make_node("Identity", [self.cast(tensor, dtype)], [name]))

    def _stored_type(self, dtype: Any) -> np.dtype[Any]:
        return np.dtype(np.float32 if self.float32 and dtype == np.float64 else dtype)

    def _element_type(self, dtype: Any) -> int:
        return helper.np_dtype_to_tensor_dtype(self._stored_type(dtype))

    def _description(self, name: str, dtype: Any, shape: tuple[int, ...]) -> Any:
        return helper.make_tensor_value_info(name, self._element_type(dtype), ["batch", *shape])

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Apply a scalar function to each element of tensors, by translating its source."""
        if not any(isinstance(one, Tensor) for one in arguments):
            return function(*arguments)
        if function in self._built_in:
            return self(self._built_in[function], *map(_as_float, arguments))
        if function is power_of_two:  # ONNX cannot set a float's bits, but this power is exact
            return self("Pow", 2.0, *arguments)
        if not isinstance(function, FunctionType):
            raise _untranslatable(ast.Name(function.__name__))
        definition = syntax_of(function)
        parameters = [parameter.arg for parameter in definition.args.args]
        own = dict(zip(parameters, arguments, strict=True))
        variables = ChainMap(own, function.__globals__, vars(builtins))
        for statement in definition.body:
            match statement:
                case ast.Expr(ast.Constant()):  # the docstring
                    pass
                case ast.Assign([ast.Name(name)], value):
                    own[name] = self._evaluate(value, variables)
                case ast.Assign([ast.Tuple(targets)], value):
                    values = self._evaluate(value, variables)
                    own.update(zip(map(ast.unparse, targets), values, strict=True))
                case ast.Return(ast.expr() as value):
                    return self._evaluate(value, variables)
                case _:
                    raise _untranslatable(statement)
        raise _untranslatable(definition)

    def _evaluate(self, expression: ast.expr, variables: Variables) -> Any:
        """An expression's value: a tensor, a constant, or a tuple of those."""

        def value_of(part: ast.expr) -> Any:
            return self._evaluate(part, variables)

        match expression:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return variables[name]
            case ast.Attribute(owner, name):
                return getattr(value_of(owner), name)
            case ast.Tuple(items):
                return tuple(map(value_of, items))
            case ast.Subscript(items, index):
                return value_of(items)[value_of(index)]
            case ast.Call(function, arguments, []):
                return self.apply(value_of(function), *map(value_of, arguments))
            case ast.UnaryOp(symbol, operand) if type(symbol) in OPERATORS:
                return self._operate(symbol, value_of(operand))
            case ast.BinOp(left, binary, right) if type(binary) in OPERATORS:
                return self._operate(binary, value_of(left), value_of(right))
            case ast.Compare(left, [comparison], [right]) if type(comparison) in OPERATORS:
                return self._operate(comparison, value_of(left), value_of(right))
            case ast.IfExp(test, if_true, if_false):
                condition = value_of(test)
                if not isinstance(condition, Tensor):
                    return value_of(if_true if condition else if_false)
                branches = _as_float(value_of(if_true)), _as_float(value_of(if_false))
                return self("Where", condition, *branches)
        raise _untranslatable(expression)

    def _operate(self, symbol: ast.AST, *operands: Any) -> Any:
        name, on_constants = OPERATORS[type(symbol)]
        if any(isinstance(one, Tensor) for one in operands):
            return self(name, *map(_as_float, operands))
        return on_constants(*operands)


def _as_float(value: Any) -> Any:
    """ONNX does not mix types, so a whole number beside a tensor becomes a float."""
    return float(value) if type(value) is int else value


def _is_nearly(value: Any, neutral: float) -> bool:
    """Whether this is a lone constant that only float64 can tell from `neutral`."""
    if isinstance(value, Tensor) or np.size(value) != 1:
        return False
    return bool(0.0 < abs(np.asarray(value).item() - neutral) < 1e-6)


def _untranslatable(syntax: ast.AST) -> InputError:
    return InputError(f"ONNX cannot express `{ast.unparse(syntax)}`: export to .py instead")
