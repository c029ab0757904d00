"""A network's nodes and tables by number, which is what inference and sampling work on."""

import graphlib
import math
from collections.abc import Iterable, Mapping, Sequence

from streamuncertain.bayes.elimination import Factor, Scope, marginal
from streamuncertain.bayes.node import Node, NodeError, checked_table, numbered, place_of, spelled
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError, did_you_mean

Evidence = Mapping[str, object]
"""The observed state of each of some nodes."""

_WHOLE_AXIS = slice(None)


class Structure:
    """Numbers the nodes parents first, and holds for each a factor over its parents and itself."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        ordered = _parents_first(list(nodes))
        self.names = tuple(node.name for node, _ in ordered)
        self._places = {name: place for place, name in enumerate(self.names)}
        self._states = [numbered(node.states, node.name, "state") for node, _ in ordered]
        self.sizes = [len(states) for states in self._states]
        self.factors: list[Factor] = []
        self.row_orders: list[Sequence[int]] = []
        held = 0
        for place, (node, parents) in enumerate(ordered):
            states = {parent: self._states[self._places[parent]] for parent in parents}
            table, row_order = checked_table(node, states, held)
            held += table.size
            self.factors.append(((*map(self._places.__getitem__, parents), place), table))
            self.row_orders.append(row_order)

    def __repr__(self) -> str:
        return f"<Network of {len(self.names)} nodes>"

    def states(self, name: str) -> tuple[str, ...]:
        return tuple(self._states[self.place(name)])

    def parents(self, name: str) -> tuple[str, ...]:
        return tuple(self.names[parent] for parent in self.factors[self.place(name)][0][:-1])

    def place(self, name: str) -> int:
        """The node's number."""
        place = place_of(name, self._places)
        if place is None:
            raise InputError(f"there is no node named {name!r}.", did_you_mean(name, self.names))
        return place

    def observed(self, evidence: Evidence | None) -> dict[int, int]:
        """The evidence by number: of each node, and of its state."""
        observed: dict[int, int] = {}
        for name, state in (evidence or {}).items():
            place = self.place(name)
            index = place_of(state, self._states[place])
            if index is None:
                remedy = did_you_mean(state, self._states[place])
                raise InputError(f"{name} has no state {spelled(state)!r}.", remedy)
            if observed.setdefault(place, index) != index:
                raise InputError(f"{name} is given two different states.", "Remove one.")
        return observed

    def relevant_factors(self, places: Iterable[int], observed: Mapping[int, int]) -> list[Factor]:
        """Those of these nodes, the evidence and their ancestors, cut down to the evidence.

        Every other node sums to 1 whatever its parents are, so it can be left out.
        """
        factors = []
        for place in self.ancestry([*places, *observed]):
            scope, table = self.factors[place]
            if not observed.keys().isdisjoint(scope):
                table = table[tuple([observed.get(variable, _WHOLE_AXIS) for variable in scope])]
                scope = tuple([variable for variable in scope if variable not in observed])
            factors.append((scope, table))
        return factors

    def ancestry(self, places: Iterable[int]) -> list[int]:
        """These nodes and all their ancestors."""
        seen = set(places)
        found = list(seen)
        for place in found:
            for parent in self.factors[place][0]:
                if parent not in seen:
                    seen.add(parent)
                    found.append(parent)
        return found

    def prior(self, places: Scope) -> Floats:
        """The joint distribution of these nodes before any evidence."""
        return marginal(self.relevant_factors(places, {}), places, self.sizes)[0]

    def impossible(self, observed: Mapping[int, int]) -> InputError:
        """The error for impossible evidence, which names a part that is impossible by itself."""
        suspects, culprits = list(observed.items()), dict[int, int]()
        while self._log_probability(culprits) > -math.inf:
            # Bisect for the shortest run of suspects that is impossible: its last one is needed.
            low, high = 0, len(suspects)
            while high - low > 1:
                middle = (low + high) // 2
                possible = self._log_probability(culprits | dict(suspects[:middle])) > -math.inf
                low, high = (middle, high) if possible else (low, middle)
            culprits.update([suspects[low]])
            del suspects[low:]
        listed = " with ".join(
            f"{self.names[place]}={list(self._states[place])[state]}"
            for place, state in sorted(culprits.items())
        )
        return InputError(
            f"the evidence is impossible: the network gives {listed} a probability of 0.",
            "Check the evidence, or replace the 0 in the tables with a small probability.",
        )

    def _log_probability(self, observed: Mapping[int, int]) -> float:
        if not observed:
            return 0.0
        return min(0.0, marginal(self.relevant_factors((), observed), (), self.sizes)[1])


def _parents_first(nodes: list[Node]) -> list[tuple[Node, list[str]]]:
    """Each node with its parents' names, in the order given unless a parent comes late."""
    if not nodes:
        raise InputError("the network has no nodes.", "Define at least one.")
    places: dict[str, int] = {}
    for place, node in enumerate(nodes):
        if places.setdefault(node.name, place) != place:
            raise NodeError(node.name, f"there are two nodes named {node.name}.", "Rename one.")
    parents: dict[int, list[int]] = {place: [] for place in places.values()}
    for place, node in enumerate(nodes):
        for name in numbered(node.parents, node.name, "parent"):
            if (parent := place_of(name, places)) is None:
                cause = f"{node.name} has the parent {name!r}, but there is no such node."
                raise NodeError(node.name, cause, did_you_mean(name, places))
            parents[place].append(parent)
    order = list(parents)
    if any(parent >= place for place in parents for parent in parents[place]):
        try:
            order = list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            cycle = [nodes[place].name for place in error.args[1]]
            cause = f"the network has a cycle: {' -> '.join(cycle)}."
            raise NodeError(cycle[0], cause, "Remove one of these links.") from None
    return [(nodes[place], [nodes[parent].name for parent in parents[place]]) for place in order]
