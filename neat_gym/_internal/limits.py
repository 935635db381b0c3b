"""Sizes past which input is refused. Each is far above real use."""

MAX_POPULATION = 1_000_000
MAX_INPUTS = 1_000_000
MAX_BOX_ENTRIES = 10_000_000
"""An image has more entries than it makes inputs."""
MAX_OUTPUTS = 100_000
MAX_STARTING_LINKS = 100_000_000
"""Over the whole first generation: 2.4 GB of genes."""
MAX_INNOVATION = 1_000_000_000
"""A run would need more than 32 GB to keep track of this many."""
MAX_SPACE_NESTING = 16
MAX_CONFIG_BYTES = 2**20
MAX_JSON_BYTES = 8000 * 2**20
"""A first generation has two genomes or more, so at most 50 million links in each: 7 GB of JSON."""
MAX_WEIGHT = 1e100
"""With inputs held to 1e30, no sum can overflow."""
MAX_SUBSTRATE_WEIGHTS = 500_000_000
"""Over a whole generation: 4 GB."""
