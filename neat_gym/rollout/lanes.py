"""The compiled episode loop. Each lane plays one episode, and takes the next when it ends."""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.jit import as_int, helper, inline, kernel
from neat_gym.agent.policy import PolicyBatch, scale_inputs, write_actions
from neat_gym.compiled.physics import World, step_world
from neat_gym.network.dense_lanes import LANES, Dense, activate_lanes
from neat_gym.rollout.episodes import Played, record_inputs

EPISODE, NETWORK, STEPS = range(3)
NEXT, LIVE = range(2)
STEPS_BEFORE_GOING_ALONE = 3000
"""Where a win drops all later episodes, one that has lasted this long may well win. The earliest
episode then goes on alone, so that no time is spent on those that its win would drop."""


class Schedule(NamedTuple):
    """The episodes that one thread plays: NEXT, NEXT + stride and so on, up to `end`."""

    start_columns: Floats
    """For each start, the column that it puts in the block: its state and first observation."""
    start_of: Ints
    seats: Ints
    """These two are those of `Episodes`."""
    step_limit: int
    winning_return: float
    sample_spacing: int
    stride: int
    end: Ints
    """One element, shared between threads. A win lowers it, which drops the later episodes."""


class Lanes(NamedTuple):
    """One thread's episodes in progress. The live lanes are always the first ones."""

    world: World
    progress: Ints
    """For each lane, its EPISODE, its NETWORK and the STEPS so far."""
    returns: Floats
    cells: Floats
    cursor: Ints
    """The NEXT episode to hand out, and the number of LIVE lanes."""


@inline
def _begin_episode(lanes: Lanes, lane: int, episode: int, schedule: Schedule) -> None:
    lanes.progress[EPISODE, lane] = episode
    lanes.progress[NETWORK, lane] = schedule.seats[episode, 0]
    lanes.progress[STEPS, lane] = 0
    lanes.returns[lane] = 0.0
    start = schedule.start_of[episode]
    for row in range(schedule.start_columns.shape[1]):
        lanes.world.block[row, lane] = schedule.start_columns[start, row]
    for index in range(lanes.world.memory.shape[1]):
        lanes.world.memory[lane, index] = 0.0
    # Only a cell's previous value is read before it is written.
    for cell in range(len(lanes.cells) // 2):
        lanes.cells[2 * cell + 1, lane] = 0.0


@inline
def _copy_column(array: Records, lane: int, into: int) -> None:
    for row in range(len(array)):
        array[row, into] = array[row, lane]


@inline
def _move(lanes: Lanes, lane: int, into: int) -> None:
    lanes.returns[into] = lanes.returns[lane]
    _copy_column(lanes.progress, lane, into)
    _copy_column(lanes.world.block, lane, into)
    _copy_column(lanes.cells, lane, into)
    for index in range(lanes.world.memory.shape[1]):
        lanes.world.memory[into, index] = lanes.world.memory[lane, index]


@inline
def _put_earliest_first(lanes: Lanes, live: int) -> None:
    """Swap the earliest episode into the first lane, by way of a vacant one."""
    earliest = 0
    for lane in range(1, live):
        if lanes.progress[EPISODE, lane] < lanes.progress[EPISODE, earliest]:
            earliest = lane
    if earliest:
        for lane, into in ((as_int(0), live), (earliest, as_int(0)), (live, earliest)):
            _move(lanes, lane, into)


@inline
def _choose_actions(lanes: Lanes, dense: Dense, policies: PolicyBatch, live: int) -> None:
    block = lanes.world.block
    rows = lanes.world.rows
    scale_inputs(policies, block[rows.observation :], lanes.cells, lanes.returns, live)
    activate_lanes(policies.wiring, lanes.progress[NETWORK], live, lanes.cells, dense)
    write_actions(policies, lanes.cells, block[rows.action :], live)


@helper
def _record_inputs(lanes: Lanes, live: int, schedule: Schedule, played: Played) -> None:
    for lane in range(live):
        samples = played.inputs[lanes.progress[EPISODE, lane]]
        steps = lanes.progress[STEPS, lane]
        record_inputs(lanes.cells[:, lane], steps, schedule.sample_spacing, samples)


@inline
def _count_step(lanes: Lanes, live: int, schedule: Schedule) -> int:
    """Add up the step just taken. Returns a bit for each lane whose episode is over."""
    block = lanes.world.block
    rows = lanes.world.rows
    end = schedule.end[0]
    over = 0
    for lane in range(live):
        total = lanes.returns[lane] + block[rows.reward, lane]
        steps = lanes.progress[STEPS, lane] + 1
        lanes.returns[lane] = total
        lanes.progress[STEPS, lane] = steps
        terminated = (block[rows.terminated, lane] != 0.0) | (total != total)
        dropped = lanes.progress[EPISODE, lane] >= end
        over |= (terminated | (steps >= schedule.step_limit) | dropped) << lane
    return over


@inline
def _end_episode(lanes: Lanes, lane: int, schedule: Schedule, played: Played) -> None:
    episode = lanes.progress[EPISODE, lane]
    total = lanes.returns[lane]
    played.steps[episode] = lanes.progress[STEPS, lane]
    if episode < schedule.end[0]:
        terminated = lanes.world.block[lanes.world.rows.terminated, lane] != 0.0 or total != total
        played.returns[episode] = total
        played.terminated[episode] = terminated
        played.cut[episode] = not terminated
        if schedule.winning_return <= total < np.inf:
            schedule.end[0] = min(schedule.end[0], episode)


@kernel
def play_lanes(
    lanes: Lanes,
    dense: Dense,
    policies: PolicyBatch,
    schedule: Schedule,
    played: Played,
    budget: int,
) -> bool:
    """Play for about `budget` steps, so that Ctrl-C gets its turn. True when all is played."""
    episode = lanes.cursor[NEXT]
    live = lanes.cursor[LIVE]
    while live < LANES and episode < schedule.end[0]:
        _begin_episode(lanes, live, episode, schedule)
        episode += schedule.stride
        live += 1
    while live and budget > 0:
        width = live
        if (
            schedule.winning_return < np.inf
            and lanes.progress[STEPS, 0] > STEPS_BEFORE_GOING_ALONE
            and 1 < live < LANES
        ):
            _put_earliest_first(lanes, live)
            width = 1
        if width == 1:  # the same code, compiled without its loops
            _choose_actions(lanes, dense, policies, as_int(1))
        else:
            _choose_actions(lanes, dense, policies, width)
        if played.inputs.shape[1]:
            _record_inputs(lanes, width, schedule, played)
        step_world(lanes.world, width)
        budget -= width

        over = _count_step(lanes, width, schedule)
        lane = width
        while over:  # from the last lane down, so that `_move` always takes a live one
            lane -= 1
            if not over >> lane:
                continue
            over ^= 1 << lane
            _end_episode(lanes, lane, schedule, played)
            if episode < schedule.end[0]:
                _begin_episode(lanes, lane, episode, schedule)
                episode += schedule.stride
            else:
                live -= 1
                _move(lanes, live, lane)
    lanes.cursor[NEXT] = episode
    lanes.cursor[LIVE] = live
    return bool(live == 0)
