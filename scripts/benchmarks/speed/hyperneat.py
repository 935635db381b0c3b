"""HyperNEAT: a boxes run, painting, and the quadruped's overhead."""

import peer
from stopwatch import SEED, boxes_run, microseconds, section
from walkers import quadruped_share

from neat_gym import Config, Population, Substrate, grid


@section("HyperNEAT", "neat-gym", "neat-python", "Ratio")
def hyperneat():
    result = boxes_run(300)
    yield "Seconds for 300 generations of boxes, one core", result.seconds, "-", "-"
    genome, substrate = result.agent.genome, Substrate([grid(11, 11)] * 2, bias=False)
    networks = Population(
        121,
        121,
        seed=SEED,
        preset="paper",
        encoding="hyperneat",
        substrate=substrate,
        start_from=genome,
        config=Config(population_size=100),
    ).ask()
    ours = (
        1e3
        * microseconds(lambda: networks.encoding.decode(networks.genomes))
        / 100
        / substrate.n_weights
    )
    same = peer.same_network(genome)
    theirs = 1e3 * microseconds(lambda: same.activate([0.2, -0.4, 0.6, 0.0, 0.4, 0.4, 1.0]))
    yield (
        f"Nanoseconds a weight, CPPN of {genome.n_hidden} hidden nodes and {genome.n_links} links",
        ours,
        theirs,
        theirs / ours,
    )

    yield "Share of a quadruped run inside MuJoCo", quadruped_share(), "-", "-"
