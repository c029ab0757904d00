"""Discrete Bayesian networks: exact posteriors, exact draws, and what rejection would cost."""

from streamuncertain.bayes.network import Explanation, Network
from streamuncertain.bayes.node import Node, NodeError
from streamuncertain.bayes.reading import read_network

__all__ = ["Explanation", "Network", "Node", "NodeError", "read_network"]
