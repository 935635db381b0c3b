"""Plots of runs and champions. Each returns a matplotlib figure."""

from neat_gym.view.champion_plots import network, starts, weights
from neat_gym.view.run_plots import fitness, growth, species

__all__ = ["fitness", "growth", "network", "species", "starts", "weights"]
