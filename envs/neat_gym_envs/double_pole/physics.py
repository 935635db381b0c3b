"""Wieland's equations for two poles on a cart, as Stanley and Miikkulainen (2002) ran them.

The state is (x, x', long angle, its rate, short angle, its rate), in metres, radians and seconds.
"""

import math

from neat_gym._internal.arrays import Floats
from neat_gym.compiled import Physics, clip, inline, small_sincos

GRAVITY = -9.8
CART_MASS = 1.0
HINGE_FRICTION = 2e-6
MAX_FORCE = 10.0
TIME_STEP = 0.01
TRACK_LIMIT = 2.4
ANGLE_LIMIT = math.radians(36)
POSITION_SCALE = 1 / 4.8
VELOCITY_SCALE = 1 / 2
ANGLE_SCALE = 1 / 0.52
OBSERVATION_LIMIT = 100.0

# Where each pole's constants begin in the parameters, and their order from there.
LONG, SHORT = 0, 4
MASS, MOMENT, FRICTION, LEVERAGE = range(4)
Triple = tuple[float, float, float]
"""A number each for the cart, the long pole and the short pole."""


def pole_parameters(length: float, mass: float) -> list[float]:
    """One pole's constants, with the divisions done ahead of time."""
    half = length / 2
    return [mass, mass * half, HINGE_FRICTION / (mass * half), -0.75 / half]


@inline
def _pole(
    angle: float, rate: float, parameters: Floats, pole: int
) -> tuple[float, float, float, float]:
    """The pole's effective force and mass on the cart, and two terms of its own acceleration."""
    # An episode ends at 36 degrees, well inside the range in which small_sincos is accurate.
    sine, cosine = small_sincos(clip(angle, -math.pi, math.pi))
    mass = parameters[pole + MASS]
    torque = parameters[pole + FRICTION] * rate + GRAVITY * sine
    pull = parameters[pole + MOMENT] * rate * rate * sine + 0.75 * mass * cosine * torque
    return pull, mass - 0.75 * mass * (cosine * cosine), cosine, torque


@inline
def _accelerations(position: Triple, velocity: Triple, force: float, parameters: Floats) -> Triple:
    pull1, mass1, cosine1, torque1 = _pole(position[1], velocity[1], parameters, LONG)
    pull2, mass2, cosine2, torque2 = _pole(position[2], velocity[2], parameters, SHORT)
    cart = (force + pull1 + pull2) / (CART_MASS + mass1 + mass2)
    return (
        cart,
        parameters[LONG + LEVERAGE] * (cart * cosine1 + torque1),
        parameters[SHORT + LEVERAGE] * (cart * cosine2 + torque2),
    )


@inline
def _moved(start: Triple, rate: Triple, time: float) -> Triple:
    return start[0] + time * rate[0], start[1] + time * rate[1], start[2] + time * rate[2]


@inline
def _runge_kutta(
    position: Triple, v1: Triple, force: float, parameters: Floats
) -> tuple[Triple, Triple]:
    """Position and velocity after one step of the classic fourth-order method."""
    half = TIME_STEP / 2
    third = TIME_STEP / 3
    sixth = TIME_STEP / 6
    a1 = _accelerations(position, v1, force, parameters)
    v2 = _moved(v1, a1, half)
    a2 = _accelerations(_moved(position, v1, half), v2, force, parameters)
    v3 = _moved(v1, a2, half)
    a3 = _accelerations(_moved(position, v2, half), v3, force, parameters)
    v4 = _moved(v1, a3, TIME_STEP)
    a4 = _accelerations(_moved(position, v3, TIME_STEP), v4, force, parameters)
    position = _moved(_moved(_moved(_moved(position, v1, sixth), v2, third), v3, third), v4, sixth)
    velocity = _moved(_moved(_moved(_moved(v1, a1, sixth), a2, third), a3, third), a4, sixth)
    return position, velocity


@inline
def _standing(state: Floats) -> bool:
    upright = (abs(state[2]) <= ANGLE_LIMIT) & (abs(state[4]) <= ANGLE_LIMIT)
    return bool(upright & (abs(state[0]) <= TRACK_LIMIT))


@inline
def step(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    force = MAX_FORCE * clip(action[0], -1.0, 1.0)
    position = (state[0], state[2], state[4])
    velocity = (state[1], state[3], state[5])
    # Written out twice, because a loop here would keep the lanes from vectorising.
    position, velocity = _runge_kutta(position, velocity, force, parameters)
    position, velocity = _runge_kutta(position, velocity, force, parameters)
    state[0], state[2], state[4] = position
    state[1], state[3], state[5] = velocity
    standing = _standing(state)
    return (1.0 if standing else 0.0), not standing


@inline
def _reading(value: float, scale: float) -> float:
    return clip(value * scale, -OBSERVATION_LIMIT, OBSERVATION_LIMIT)


def observe_all(state: Floats, parameters: Floats, observation: Floats) -> None:
    for body in range(3):
        observation[2 * body] = _reading(state[2 * body], ANGLE_SCALE if body else POSITION_SCALE)
        observation[2 * body + 1] = _reading(state[2 * body + 1], VELOCITY_SCALE)


def observe_positions(state: Floats, parameters: Floats, observation: Floats) -> None:
    for body in range(3):
        observation[body] = _reading(state[2 * body], ANGLE_SCALE if body else POSITION_SCALE)


WINDOW = 100
# Indices into the memory: steps balanced, the sum of the window's motion, and the fitness so far.
BALANCED, MOTION, FITNESS = range(WINDOW, WINDOW + 3)
MIN_MOTION = 1e-9
"""Keeps the fitness of a perfectly still cart finite."""


def step_without_reward(state: Floats, action: Floats, parameters: Floats) -> tuple[float, bool]:
    _, terminated = step(state, action, parameters)
    return 0.0, terminated


def damping_gain(state: Floats, memory: Floats, parameters: Floats) -> float:
    """How much this step adds to Gruau's fitness, so that a return is that fitness at any length.

    `memory` starts with a ring buffer of the last WINDOW steps' motion.
    """
    if not _standing(state):
        return 0.0
    slot = int(memory[BALANCED]) % WINDOW
    motion = abs(state[0]) + abs(state[1]) + abs(state[2]) + abs(state[3])
    memory[MOTION] += motion - memory[slot]
    memory[slot] = motion
    memory[BALANCED] += 1.0
    if slot == WINDOW - 1:
        # Sum afresh: rounding errors from early, large motions would swamp later, tiny ones.
        total = 0.0
        for index in range(WINDOW):
            total += memory[index]
        memory[MOTION] = total
    fitness = 0.1 / 1000 * memory[BALANCED]
    if memory[BALANCED] >= WINDOW:
        fitness += 0.9 * 0.75 / max(memory[MOTION], MIN_MOTION)
    gain = fitness - memory[FITNESS]
    memory[FITNESS] = fitness
    return float(gain)


WITH_VELOCITIES = Physics(step, observe_all)
WITHOUT_VELOCITIES = {
    "damping": Physics(step_without_reward, observe_positions, damping_gain, memory=FITNESS + 1),
    "steps": Physics(step, observe_positions),
}
