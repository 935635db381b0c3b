"""neat-python, driven as its documentation shows, with the 2002 paper's rates."""

import configparser
import contextlib
import io
import math
import random
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import neat
import neat.export
import numpy as np


def _attribute(name, spread, rate):
    values = {
        "init_mean": 0,
        "init_stdev": spread,
        "max_value": 30,
        "min_value": -30,
        "mutate_power": 0.5,
        "mutate_rate": rate,
        "replace_rate": rate / 8,
    }
    return {f"{name}_{key}": value for key, value in values.items()}


def config(n_inputs, n_outputs, size=150, recurrent=False, threshold=3.0, **genome):
    sections = {
        "NEAT": {
            "fitness_criterion": "max",
            "fitness_threshold": 1e99,
            "pop_size": size,
            "reset_on_extinction": True,
            "no_fitness_termination": True,
        },
        "DefaultGenome": {
            "num_inputs": n_inputs,
            "num_outputs": n_outputs,
            "num_hidden": 0,
            "feed_forward": not recurrent,
            "initial_connection": "full_direct",
            "single_structural_mutation": False,
            "structural_mutation_surer": False,
            "activation_default": "tanh",
            "activation_options": "tanh",
            "activation_mutate_rate": 0,
            "aggregation_default": "sum",
            "aggregation_options": "sum",
            "aggregation_mutate_rate": 0,
            "compatibility_disjoint_coefficient": 1,
            "compatibility_weight_coefficient": 0.4,
            "conn_add_prob": 0.05,
            "conn_delete_prob": 0,
            "node_add_prob": 0.03,
            "node_delete_prob": 0,
            "enabled_default": True,
            "enabled_mutate_rate": 0,
        }
        | _attribute("weight", 1, 0.8)
        | _attribute("bias", 1, 0.8)
        | _attribute("response", 0, 0)
        | {"response_init_mean": 1}
        | genome,
        "DefaultSpeciesSet": {"compatibility_threshold": threshold},
        "DefaultStagnation": {
            "species_fitness_func": "max",
            "max_stagnation": 15,
            "species_elitism": 2,
        },
        "DefaultReproduction": {"elitism": 1, "survival_threshold": 0.2, "min_species_size": 1},
    }
    parser = configparser.ConfigParser()
    parser.read_dict(sections)
    with tempfile.TemporaryDirectory() as folder:
        with (Path(folder) / "config").open("w") as file:
            parser.write(file)
        parts = (
            neat.DefaultGenome,
            neat.DefaultReproduction,
            neat.DefaultSpeciesSet,
            neat.DefaultStagnation,
        )
        return neat.Config(*parts, file.name)


def network(genome, settings):
    kind = (
        neat.nn.FeedForwardNetwork
        if settings.genome_config.feed_forward
        else neat.nn.RecurrentNetwork
    )
    return kind.create(genome, settings)


def evolve(settings, fitness, seconds, generations=math.inf):
    """The population and its genomes a second, over `generations` or those begun in `seconds`.

    Stopping early favours neat-python, since genomes grow as a run goes on.
    """
    random.seed(10_000)
    population, count = neat.Population(settings), 0

    def measure(genomes, _):
        nonlocal count
        for _, genome in genomes:
            genome.fitness, count = fitness(network(genome, settings)), count + 1

    began = time.perf_counter()
    while time.perf_counter() < began + seconds and population.generation < generations:
        population.run(measure, 1)
    return population, count / (time.perf_counter() - began)


def save(population, name):
    with contextlib.redirect_stdout(io.StringIO()):
        neat.Checkpointer(1, filename_prefix=name).save_checkpoint(
            population.config, population.population, population.species, 0
        )


def load(name):
    return neat.Checkpointer.restore_checkpoint(f"{name}0")


def export(net, name):
    neat.export.export_network_json(net, name)


def xor_fitness(net):
    return (
        4 - sum(abs((net.activate((a, b))[0] + 1) / 2 - (a ^ b)) for a in (0, 1) for b in (0, 1))
    ) ** 2


def steps_per_second(name, seconds):
    env, steps = gym.make(name), 0
    discrete, seen = isinstance(env.action_space, gym.spaces.Discrete), env.observation_space
    flat = isinstance(seen, gym.spaces.Box)

    def episode(net):
        nonlocal steps
        observation, total, ended = env.reset()[0], 0.0, False
        while not ended:
            outputs = net.activate(
                (observation if flat else gym.spaces.flatten(seen, observation)).tolist()
            )
            action = outputs.index(max(outputs)) if discrete else np.array(outputs, np.float32)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended, steps = total + reward, terminated or truncated, steps + 1
        return float(total)

    settings = config(
        gym.spaces.flatdim(seen),
        env.action_space.n if discrete else env.action_space.shape[0],
    )
    began = time.perf_counter()
    evolve(settings, episode, seconds)
    return steps / (time.perf_counter() - began)


def same_network(genome):
    """One of our CPPNs as a neat-python network, which takes the bias as a last input."""
    names = {"sine": "sin", "gaussian": "gauss", "linear": "clamped"}
    functions = neat.activations.ActivationFunctionSet()
    steps = [
        (
            node.id,
            functions.get(names.get(node.activation, node.activation)),
            sum,
            0.0,
            1.0,
            [(link.source, link.weight) for link in genome.incoming[node.id]],
        )
        for node in genome.nodes
    ]
    return neat.nn.FeedForwardNetwork(
        list(range(genome.n_inputs + 1)), [genome.n_inputs + 1], steps
    )
