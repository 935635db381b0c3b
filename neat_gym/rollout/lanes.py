"""The compiled episode loop. Each lane plays one episode, and takes the next when it ends."""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.jit import as_int, inline, kernel
from neat_gym.agent.policy import Policies, respond, sense
from neat_gym.compiled.physics import World, step_world
from neat_gym.network.dense_lanes import LANES, Dense, activate_lanes
from neat_gym.task import Outcomes

EPISODE, NETWORK, STEPS = range(3)
NEXT, LIVE = range(2)
LIKELY_WINNER = 3000
"""Steps. After these the earliest episode goes on alone: its win would drop all the others."""


class Schedule(NamedTuple):
    """The episodes to play: NEXT, NEXT + stride and so on, up to `end`."""

    starts: Floats
    """For each start, the column that it puts in the block: its state and first observation."""
    step_limit: int
    winning_return: float
    stride: int
    end: Ints
    """One element, shared between threads: a win pulls it in, which drops later episodes."""


class Lanes(NamedTuple):
    """One thread's work in progress. The live lanes are always the first ones."""

    world: World
    tickets: Ints
    """For each lane, its EPISODE, its NETWORK and the STEPS so far."""
    returns: Floats
    cells: Floats
    cursor: Ints
    """The NEXT episode to hand out, and the number of LIVE lanes."""


@inline
def _load(work: Lanes, lane: int, episode: int, starts: Floats) -> None:
    network, start = divmod(episode, len(starts))
    work.tickets[EPISODE, lane], work.tickets[NETWORK, lane] = episode, network
    work.tickets[STEPS, lane], work.returns[lane] = 0, 0.0
    for row in range(starts.shape[1]):
        work.world.block[row, lane] = starts[start, row]
    for index in range(work.world.memory.shape[1]):
        work.world.memory[lane, index] = 0.0
    for cell in range(len(work.cells) // 2):  # only the past is read before it is written
        work.cells[2 * cell + 1, lane] = 0.0


@inline
def _copy_column(array: Records, lane: int, into: int) -> None:
    for row in range(len(array)):
        array[row, into] = array[row, lane]


@inline
def _move(work: Lanes, lane: int, into: int) -> None:
    work.returns[into] = work.returns[lane]
    _copy_column(work.tickets, lane, into)
    _copy_column(work.world.block, lane, into)
    _copy_column(work.cells, lane, into)
    for index in range(work.world.memory.shape[1]):
        work.world.memory[into, index] = work.world.memory[lane, index]


@inline
def _earliest_first(work: Lanes, live: int) -> None:
    """Swap the earliest episode into the first lane, by way of a vacant one."""
    earliest = 0
    for lane in range(1, live):
        earliest = (
            lane if work.tickets[EPISODE, lane] < work.tickets[EPISODE, earliest] else earliest
        )
    if earliest:
        for lane, into in ((as_int(0), live), (earliest, as_int(0)), (live, earliest)):
            _move(work, lane, into)


@inline
def _decide(work: Lanes, dense: Dense, policies: Policies, live: int) -> None:
    block, rows = work.world.block, work.world.rows
    sense(policies, block[rows.observation :], work.cells, work.returns, live)
    activate_lanes(policies.wiring, work.tickets[NETWORK], live, work.cells, dense)
    respond(policies, work.cells, block[rows.action :], live)


@inline
def _count_step(work: Lanes, live: int, schedule: Schedule) -> int:
    """Add up the step just taken, and return a bit for each lane that it has freed."""
    block, rows, end = work.world.block, work.world.rows, schedule.end[0]
    freed = 0
    for lane in range(live):
        total = work.returns[lane] = work.returns[lane] + block[rows.reward, lane]
        steps = work.tickets[STEPS, lane] = work.tickets[STEPS, lane] + 1
        ended = (
            (block[rows.terminated, lane] != 0.0)
            | (total != total)
            | (steps >= schedule.step_limit)
        )
        freed |= (ended | (work.tickets[EPISODE, lane] >= end)) << lane
    return freed


@inline
def _report(work: Lanes, lane: int, schedule: Schedule, outcomes: Outcomes) -> None:
    episode, total = work.tickets[EPISODE, lane], work.returns[lane]
    outcomes.steps[episode] = work.tickets[STEPS, lane]
    if episode < schedule.end[0]:
        outcomes.returns[episode] = total
        outcomes.terminated[episode] = (
            work.world.block[work.world.rows.terminated, lane] != 0.0 or total != total
        )
        if schedule.winning_return <= total < np.inf:
            schedule.end[0] = min(schedule.end[0], episode)


@kernel
def play(
    work: Lanes,
    dense: Dense,
    policies: Policies,
    schedule: Schedule,
    outcomes: Outcomes,
    budget: int,
) -> bool:
    """Play for about `budget` steps, so that Ctrl-C gets its turn. True when all is played."""
    episode, live = work.cursor[NEXT], work.cursor[LIVE]
    while live < LANES and episode < schedule.end[0]:
        _load(work, live, episode, schedule.starts)
        episode, live = episode + schedule.stride, live + 1
    while live and budget > 0:
        width = live
        if (
            schedule.winning_return < np.inf
            and work.tickets[STEPS, 0] > LIKELY_WINNER
            and 1 < live < LANES
        ):
            _earliest_first(work, live)
            width = 1
        if width == 1:  # the same code, compiled without its loops
            _decide(work, dense, policies, as_int(1))
        else:
            _decide(work, dense, policies, width)
        step_world(work.world, width)
        budget -= width
        freed, lane = _count_step(work, width, schedule), width
        while freed:  # from the last lane down, so that `_move` always takes a live one
            lane -= 1
            if not freed >> lane:
                continue
            freed ^= 1 << lane
            _report(work, lane, schedule, outcomes)
            if episode < schedule.end[0]:
                _load(work, lane, episode, schedule.starts)
                episode += schedule.stride
            else:
                live -= 1
                _move(work, live, lane)
    work.cursor[NEXT], work.cursor[LIVE] = episode, live
    return bool(live == 0)
