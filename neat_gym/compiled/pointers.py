"""What kernels do with raw addresses: call C functions, view C's arrays, and take locks."""

from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from neat_gym._internal.arrays import FLOAT_BYTES, Floats, Ints
from neat_gym._internal.jit import inline

Matrix = Annotated[Floats, "two dimensions"]
TABLE_COLUMNS = 3
"""A table has a row for each field of a named tuple: an address, then up to two lengths."""


@intrinsic  # type: ignore[untyped-decorator]
def call(context: Any, address: Any, arguments: Any) -> Any:
    """Call a C function by its address, so that one cached kernel serves any such function."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address_value, packed = values
        unpacked = [builder.extract_value(packed, index) for index in range(len(arguments))]
        function_type = ir.FunctionType(ir.VoidType(), [value.type for value in unpacked])
        builder.call(builder.inttoptr(address_value, function_type.as_pointer()), unpacked)
        return context.get_dummy_value()

    return numba.void(address, arguments), generate


@intrinsic  # type: ignore[untyped-decorator]
def c_ints(context: Any, address: Any) -> Any:
    """The C `int`s at an address. They can be indexed, but have no length."""
    kind = numba.types.CPointer(numba.intc)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(kind))

    return kind(address), generate


def table_of(values: tuple[Any, ...]) -> Ints:
    """Where these addresses and contiguous float64 arrays are. The caller keeps them alive."""
    table = np.zeros((len(values), TABLE_COLUMNS), np.int64)
    for row, value in zip(table, values, strict=True):
        entries = [value] if isinstance(value, int) else [value.ctypes.data, *value.shape]
        row[: len(entries)] = entries
    return table


def table_reader(fields: Any) -> Any:
    """A function for kernels, from the address of a `table_of` a named tuple back to that tuple.

    A field that is annotated as a float is read from the array that the table has in its place.
    Fields that the kernel does not use cost nothing, since the compiler drops them.
    """

    def read_table(context: Any, address: Any) -> Any:
        kinds = {
            int: numba.int64,
            float: numba.float64,
            Floats: numba.float64[::1],
            Matrix: numba.float64[:, ::1],
        }
        hints = get_type_hints(fields, include_extras=True).values()
        result = numba.types.BaseTuple.from_types([kinds[hint] for hint in hints], fields)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            row_type = ir.ArrayType(ir.IntType(64), TABLE_COLUMNS)
            table_type = ir.ArrayType(row_type, len(result))
            table = builder.load(builder.inttoptr(values[0], table_type.as_pointer()))
            members = [
                _member(context, builder, kind, builder.extract_value(table, index))
                for index, kind in enumerate(result)
            ]
            return context.make_tuple(builder, result, members)

        return result(address), generate

    return intrinsic(read_table)


def _member(context: Any, builder: Any, kind: Any, row: Any) -> Any:
    """The value of Numba type `kind` that one row of a table describes."""
    address = builder.extract_value(row, 0)
    if kind == numba.int64:
        return address
    pointer = builder.inttoptr(address, ir.DoubleType().as_pointer())
    if kind == numba.float64:
        return builder.load(pointer)
    shape = [builder.extract_value(row, 1 + axis) for axis in range(kind.ndim)]
    item = context.get_constant(numba.intp, FLOAT_BYTES)
    strides = [item] if kind.ndim == 1 else [builder.mul(shape[1], item), item]
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=pointer, shape=shape, strides=strides, itemsize=item, meminfo=None
    )
    return array._getvalue()


@intrinsic  # type: ignore[untyped-decorator]
def _exchange(context: Any, array: Any, value: Any) -> Any:
    """Atomically put `value` in the array's first element, and return what was there."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = context.make_array(array)(context, builder, values[0]).data
        return builder.atomic_rmw("xchg", first, values[1], "acq_rel")

    return numba.int64(array, numba.int64), generate


@inline
def acquire(lock: Ints) -> None:
    """`lock` is one element that starts at zero. Waiting spins, so hold it only for an instant."""
    while _exchange(lock, 1):
        pass


@inline
def release(lock: Ints) -> None:
    _exchange(lock, 0)
