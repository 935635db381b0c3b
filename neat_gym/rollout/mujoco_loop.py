"""The compiled episode loop for MuJoCo. Every thread runs it on the same batch.

An episode in progress sits in a slot, and any thread may play its next steps. For most of a batch
a thread stays with one episode until it ends. The last few are all begun at once and played in
turns, so that the threads finish together.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.jit import as_int, helper, inline, kernel
from neat_gym.agent.policy import PolicyBatch, scale_inputs, write_actions
from neat_gym.compiled.mujoco_rules import read_buffers
from neat_gym.compiled.mujoco_steps import Engine, advance, begin
from neat_gym.compiled.pointers import acquire, release
from neat_gym.network.evaluator import activate
from neat_gym.rollout.episodes import Played, record_inputs

STEPS_A_TURN = 32
"""Shorter turns would end a batch more evenly, but a simulation is slow after changing core."""
NONE = -1


class Queue(NamedTuple):
    """The episodes of a batch, and how many have been handed out.
    `MujocoPlayer` makes one for each batch."""

    start_states: Floats
    start_of: Ints
    seats: Ints
    """These two are those of `Episodes`."""
    step_limit: int
    winning_return: float
    sample_spacing: int
    next: Ints
    end: Ints
    """One element each. A win lowers `end`, which drops the later episodes."""
    lock: Ints
    """Guards `next`, `end`, and which slots are held."""


class Slots(NamedTuple):
    """The episodes in progress. Each array has an entry for each slot.
    `MujocoPlayer` makes them for each batch."""

    simulations: Ints
    """Their addresses."""
    episodes: Ints
    """NONE where a slot is empty."""
    holders: Ints
    """The thread that is playing the slot's episode, or NONE."""
    last_holders: Ints
    cells: Floats


@inline
def _take_turn(queue: Queue, slots: Slots, played: Played, thread: int) -> int:
    """Choose the slot to play next and hold it, or return NONE. The caller has the lock."""
    empty = NONE
    n_empty = 0
    waiting = NONE
    least_steps = np.inf
    for slot in range(len(slots.episodes)):
        episode = slots.episodes[slot]
        if slots.holders[slot] != NONE:
            continue
        if episode == NONE or episode >= queue.end[0]:
            n_empty += 1
            if empty == NONE or slots.last_holders[slot] == thread:
                empty = slot
        else:
            # The episode that has played least has most left, if both run to the limit.
            steps = played.steps[episode] - 0.5 * (slots.last_holders[slot] == thread)
            if steps < least_steps:
                waiting = slot
                least_steps = steps

    n_left = queue.end[0] - queue.next[0]
    chosen = waiting
    if n_left > 0 and empty != NONE and (waiting == NONE or n_left <= n_empty):
        chosen = empty
        slots.episodes[empty] = queue.next[0]
        queue.next[0] += 1
    if chosen != NONE:
        slots.holders[chosen] = thread
        slots.last_holders[chosen] = thread
    return chosen


@helper
def _choose_action(policies: PolicyBatch, network: int, cells: Floats, simulation: int) -> bool:
    """False if the observation holds NaN."""
    buffers = read_buffers(simulation)
    nan_flags = buffers.outcome
    nan_flags[0] = 0.0
    scale_inputs(policies, buffers.observation[:, None], cells, nan_flags, as_int(1))
    activate(policies.wiring, network, cells[:, 0])
    write_actions(policies, cells, buffers.action[:, None], as_int(1))
    return bool(nan_flags[0] == 0.0)


@inline
def _play_turn(
    engine: Engine,
    policies: PolicyBatch,
    queue: Queue,
    slots: Slots,
    played: Played,
    slot: int,
    most_steps: int,
) -> int:
    """Play some steps of a slot's episode, and return how many. `played` holds its progress."""
    episode = slots.episodes[slot]
    simulation = slots.simulations[slot]
    cells = slots.cells[slot]
    outcome = read_buffers(simulation).outcome
    steps_before = played.steps[episode]
    total = played.returns[episode]
    if steps_before == 0:
        begin(engine, simulation, queue.start_states[queue.start_of[episode]])
        for row in range(len(cells)):
            cells[row, 0] = 0.0
        total = 0.0

    steps = steps_before
    last_step = min(steps + most_steps, queue.step_limit)
    terminated = False
    while steps < last_step and not terminated:
        if _choose_action(policies, queue.seats[episode, 0], cells, simulation):
            record_inputs(cells[:, 0], steps, queue.sample_spacing, played.inputs[episode])
            advance(engine, simulation)
            total += outcome[0]
        else:
            total = np.nan
        steps += 1
        terminated = outcome[1] != 0.0 or total != total

    played.returns[episode] = total
    played.steps[episode] = steps
    played.terminated[episode] = terminated
    played.cut[episode] = not terminated and steps == queue.step_limit
    return int(steps - steps_before)


@inline
def _end_turn(queue: Queue, slots: Slots, played: Played, slot: int) -> None:
    """Let go of a slot, and empty it if its episode is over. The caller has the lock."""
    episode = slots.episodes[slot]
    slots.holders[slot] = NONE
    if played.terminated[episode] or played.cut[episode]:
        slots.episodes[slot] = NONE
        if queue.winning_return <= played.returns[episode] < np.inf:
            queue.end[0] = min(queue.end[0], episode + 1)


@kernel
def play_slots(
    engine: Engine,
    policies: PolicyBatch,
    queue: Queue,
    slots: Slots,
    played: Played,
    thread: int,
    budget: int,
) -> bool:
    """Play `budget` steps, so that Ctrl-C gets its turn. True when nothing is left to take."""
    acquire(queue.lock)
    while budget > 0:
        slot = _take_turn(queue, slots, played, thread)
        if slot == NONE:
            break
        release(queue.lock)
        most_steps = min(budget, STEPS_A_TURN)
        budget -= _play_turn(engine, policies, queue, slots, played, slot, most_steps)
        acquire(queue.lock)
        _end_turn(queue, slots, played, slot)
    release(queue.lock)
    return budget > 0
