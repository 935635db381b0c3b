"""Running networks over the rows of a data set, on all cores."""

import functools
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neat_gym._internal.arrays import Floats, aligned_zeros
from neat_gym._internal.jit import kernel
from neat_gym._internal.meter import result_of
from neat_gym._internal.processes import usable_cores
from neat_gym.activations import as_output
from neat_gym.errors import InputError
from neat_gym.genome.wiring import Wiring
from neat_gym.network.blocks import BLOCK, activate_block
from neat_gym.network.evaluator import activate

# Work is counted in links.
WORK_A_NODE = 16
WORK_WORTH_A_THREAD = 2**21
WORK_A_CALL = 2**25
"""Ctrl-C waits for a kernel to return."""
MOST_VALUES_A_CALL = 2**16
"""Rows of another type or layout are converted this many numbers at a time."""
FEWEST_ROWS_FOR_BLOCKS = 16
MOST_CELL_ROWS_FOR_BLOCKS = 2**14

_cores = functools.cache(usable_cores)


@functools.cache
def _other_threads() -> ThreadPoolExecutor:
    """Kept, since a call of a few milliseconds would notice a thread's start."""
    return ThreadPoolExecutor(max(_cores() - 1, 1), "neat-gym-map")


if hasattr(os, "register_at_fork"):  # a forked child has none of its parent's threads
    os.register_at_fork(after_in_child=_other_threads.cache_clear)


class Share(NamedTuple):
    """The part of a `map_rows` that one thread does."""

    networks: range
    rows: range


def checked_rows(rows: ArrayLike, n_inputs: int) -> NDArray[Any]:
    """An array of numbers is not copied, whatever its type."""
    try:
        array = np.asarray(rows)
        if array.dtype.kind not in "fiub":
            array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "safe")
    except (TypeError, ValueError) as error:
        raise InputError(f"rows must be a table of numbers: {error}") from None
    if array.shape == (0,):
        return array.reshape(0, n_inputs)
    if array.ndim != 2 or array.shape[1] != n_inputs:
        raise InputError(f"expected rows of shape (n_rows, {n_inputs}), got {array.shape}")
    return array


def map_rows(wiring: Wiring, rows: NDArray[Any], state: Floats) -> Floats:
    """Outputs by network and row. `state` has each network's cells, which carry its memory."""
    n_networks = len(wiring.networks)
    outputs = np.empty((n_networks, len(rows), wiring.n_outputs))
    if not outputs.size:
        return outputs
    if wiring.sheets is None:
        work_a_row = len(wiring.links) + WORK_A_NODE * len(wiring.nodes)
    else:
        work_a_row = wiring.sheets.weights.size
    in_blocks = (
        len(rows) >= FEWEST_ROWS_FOR_BLOCKS
        and wiring.sheets is None
        and wiring.n_rows <= MOST_CELL_ROWS_FOR_BLOCKS
        and not wiring.networks["recurrent"].any()
    )
    rows_a_call = max(min(WORK_A_CALL // work_a_row, MOST_VALUES_A_CALL // wiring.n_inputs), 1)
    if in_blocks:
        rows_a_call += -rows_a_call % BLOCK
    stopped = threading.Event()

    def map_share(share: Share) -> None:
        cells = aligned_zeros(wiring.n_rows, BLOCK) if in_blocks else state
        step = _map_in_blocks if in_blocks else _map_in_order
        for first in share.rows[::rows_a_call]:
            if stopped.is_set():
                return
            part = rows[first : min(first + rows_a_call, share.rows.stop)]
            place = share.networks.start, share.networks.stop, first
            step(wiring, np.ascontiguousarray(part, np.float64), place, cells, outputs)

    own, *others = _shares(n_networks, len(rows), work_a_row * len(rows), in_blocks)
    try:
        futures = [_other_threads().submit(map_share, share) for share in others]
        map_share(own)
        for future in futures:
            result_of(future)
    finally:
        stopped.set()  # after Ctrl-C, this is what stops the other threads
    return outputs


def _shares(n_networks: int, n_rows: int, work: int, in_blocks: bool) -> list[Share]:
    """Only blocks can divide the rows. Otherwise a network's one set of cells sees them all."""
    threads = 1 if work < 2 * WORK_WORTH_A_THREAD else min(_cores(), work // WORK_WORTH_A_THREAD)
    by_rows = in_blocks and n_rows // BLOCK > n_networks
    count = n_rows if by_rows else n_networks
    threads = min(threads, count)
    bounds = [count * thread // threads for thread in range(threads + 1)]
    parts = itertools.starmap(range, itertools.pairwise(bounds))
    if by_rows:
        return [Share(range(n_networks), part) for part in parts]
    return [Share(part, range(n_rows)) for part in parts]


@kernel
def _map_in_order(
    wiring: Wiring, rows: Floats, place: tuple[int, int, int], state: Floats, outputs: Floats
) -> None:
    """`place` is the first network, the end of the networks, and where `rows` begin among all."""
    first_network, end_network, first_row = place
    for index in range(first_network, end_network):
        cells = state[index]
        results = cells[len(cells) - wiring.n_outputs :]
        for row in range(len(rows)):
            for column in range(wiring.n_inputs):
                cells[2 * column] = rows[row, column]
            activate(wiring, index, cells)
            for output in range(wiring.n_outputs):
                outputs[index, first_row + row, output] = results[output]


@kernel
def _map_in_blocks(
    wiring: Wiring, rows: Floats, place: tuple[int, int, int], cells: Floats, outputs: Floats
) -> None:
    first_network, end_network, first_row = place
    for row in range(BLOCK):
        cells[2 * wiring.n_inputs, row] = 1.0  # the bias
    for start in range(0, len(rows), BLOCK):
        count = min(BLOCK, len(rows) - start)
        for row in range(count):
            for column in range(wiring.n_inputs):
                cells[2 * column, row] = rows[start + row, column]
        for index in range(first_network, end_network):
            activate_block(wiring, index, cells)
            network = wiring.networks[index]
            for node in wiring.nodes[network.first_node : network.end_node]:
                if node.output:
                    values = cells[node.row]
                    code = node.activation
                    output = node.row // 2 - wiring.n_inputs - 1
                    results = outputs[index, first_row + start :, output]
                    for row in range(count):
                        results[row] = as_output(code, values[row])
