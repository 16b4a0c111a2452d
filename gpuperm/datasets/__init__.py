"""Simulated data whose relevant features are known."""

from gpuperm.datasets.copied import cluster_tree, copied_covariance
from gpuperm.datasets.linear import autoregressive, grouped
from gpuperm.datasets.network import Network, three_layer_network
from gpuperm.datasets.simulation import Simulation

__all__ = [
    "Network",
    "Simulation",
    "autoregressive",
    "cluster_tree",
    "copied_covariance",
    "grouped",
    "three_layer_network",
]
