"""From genomes to flat arrays to outputs."""
