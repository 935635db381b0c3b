"""Opening a run's environments: the one that it trains on, and any other that judges it."""

from concurrent.futures import Executor

from gymnasium import ObservationWrapper
from gymnasium.wrappers import NormalizeObservation

from neat_gym.agent.interface import Interface
from neat_gym.agent.spaces import LEAVES, form, simple_parts, subscripts
from neat_gym.errors import InputError
from neat_gym.rollout.counting import Tally
from neat_gym.rollout.factory import Env, EnvFactory
from neat_gym.rollout.fitness import FitnessFactory
from neat_gym.rollout.fitness_simulator import FitnessSimulator
from neat_gym.rollout.simulator import Simulator
from neat_gym.rollout.wrappers import layers
from neat_gym.training.session import Session


def open_simulators(
    session: Session,
    factory: EnvFactory,
    eval_factory: EnvFactory | None,
    workers: int | None,
    executor: Executor | None,
    like: Interface | None,
    reduce_images: bool = True,
) -> tuple[Simulator, Simulator]:
    """The search's simulator and the judge. They share a tally, and may be one and the same."""
    tally = Tally(session.meter)

    def opened(factory: EnvFactory, like: Interface | None, spread: bool = True) -> Simulator:
        players = (workers, executor) if spread else (1, None)
        kind = FitnessSimulator if isinstance(factory, FitnessFactory) else Simulator
        simulator = kind(factory, *players, like, session.notes, tally, reduce_images)
        return session.stack.enter_context(simulator)

    if eval_factory is None:
        simulator = opened(factory, like)
        return simulator, simulator

    judge = opened(eval_factory, like, spread=not eval_factory.ready_made)
    # A champion that is to act on raw observations must learn on them. It scales them by itself.
    is_raw = not any(isinstance(layer, NormalizeObservation) for layer in layers(judge.env))
    factory.skips_normalisers = is_raw and not factory.ready_made
    interface = judge.info.interface
    simulator = opened(factory, interface)
    if factory.skips_normalisers and _transforms_normalised(simulator.env):
        simulator.notify(
            "NormalizeObservation is switched off, since eval_env has none. The observation "
            "wrappers around it now get raw readings: if they clip those, take them off."
        )
    for role, own, true in zip(
        ("observation", "action"), simulator.info.interface.spaces, interface.spaces, strict=True
    ):
        if form(own, role) != form(true, role) or (role == "action" and own != true):
            raise InputError(f"eval_env must have the {role} space of env, {own}, but has {true}")
    return simulator, judge


def _transforms_normalised(env: Env) -> bool:
    changing = [layer for layer in layers(env) if isinstance(layer, ObservationWrapper)]
    return any(isinstance(layer, NormalizeObservation) for layer in changing[1:])


def describe_interface(simulator: Simulator) -> None:
    """Say what the networks do not get to see."""
    observations = simulator.info.observations
    left_out = [
        f"observation{subscripts(path)} ({type(part).__name__})"
        for path, part in simple_parts(observations.space, "observation")
        if not isinstance(part, LEAVES)
    ]
    if left_out:
        simulator.notify(f"Networks read only numbers, so this is left out: {', '.join(left_out)}.")
    for part in observations.parts:
        if part.pyramid is not None:
            before, after = (
                " x ".join(map(str, one)) for one in (part.shape, part.input_shapes[0])
            )
            simulator.inform(
                f"The image in observation{subscripts(part.path)} is reduced from {before} to "
                f"{after} and coarser copies. The setting reduce_images turns this off."
            )
