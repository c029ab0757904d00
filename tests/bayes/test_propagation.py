import gzip
import itertools
import math

import numpy as np
import pytest

from streamuncertain.bayes import Network, Node, read_network
from streamuncertain.errors import InputError


def random_network(seed):
    """A network of eight nodes, and the probability of every combination of their states."""
    rng, nodes = np.random.default_rng(seed), []
    sizes = rng.integers(1, 4, 8)
    for place, size in enumerate(sizes):
        parents = rng.permutation(place)[: rng.integers(0, 4)]
        table = rng.dirichlet(np.ones(size), tuple(sizes[parents]))
        nodes.append(Node(f"n{place}", table, [f"n{at}" for at in parents], list("abc"[:size])))
    everything = {
        tuple("abc"[state] for state in states): math.prod(
            node.table[(*(states[int(parent[1])] for parent in node.parents), own)]
            for node, own in zip(nodes, states, strict=True)
        )
        for states in itertools.product(*map(range, sizes))
    }
    return Network(nodes), everything


@pytest.mark.parametrize("seed", range(12))
def test_answers_are_those_of_enumeration(seed):
    network, everything = random_network(seed)
    given = {"n7": "a", "n3": "a"}
    held = {states: p for states, p in everything.items() if states[7] == states[3] == "a"}

    def joint(*places):
        found = {}
        for states, p in held.items():
            key = tuple(states[place] for place in places)
            found[key] = found.get(key, 0) + p / sum(held.values())
        return found

    posteriors = network.posteriors(given)
    for place, name in enumerate(network.names):
        exact = {state: joint(place).get((state,), 0) for state in network.states(name)}
        assert posteriors[name] == pytest.approx(exact)
        assert network.posterior(name, given) == pytest.approx(exact)
    assert network.posterior("n7") == pytest.approx(network.posteriors()["n7"])
    assert network.joint(["n5", "n1"], given) == pytest.approx(joint(5, 1))
    for names, places in ((None, (0, 1, 2, 4, 5, 6)), (["n6", "n0", "n3"], (6, 0, 3))):
        states, probability = network.most_probable(given, names)
        exact = joint(*places)
        assert tuple(states.values()) == max(exact, key=exact.get)
        assert probability == pytest.approx(max(exact.values()))


def test_evidence_too_rare_for_a_float_and_impossible_evidence():
    signs = [Node(f"s{k}", {"yes": 0.02, "no": 0.02}, ["cause"]) for k in range(300)]
    effect = Node("effect", {"yes": 1, "no": 0}, ["cause"])
    network, given = Network([Node("cause", 0.3), effect, *signs]), {s.name: "yes" for s in signs}
    assert network.posteriors(given)["effect"]["yes"] == pytest.approx(0.3)
    assert network.most_probable(given) == ({"cause": "no", "effect": "no"}, pytest.approx(0.7))
    for question in (network.posteriors, network.most_probable):
        with pytest.raises(InputError, match="impossible"):
            question({"cause": "yes", "effect": "no"})


def test_names_with_spaces_as_pgmpy_writes_them(tmp_path):
    (path := tmp_path / "lawn.bif").write_text(
        """network unknown {
}
variable Heavy Rain {
    type discrete [ 2 ] { not at all, yes };
}
variable Wet Grass {
    type discrete [ 2 ] { dry, wet };
}
probability ( Heavy Rain ) {
    table 0.8, 0.2 ;
}
probability ( Wet Grass | Heavy Rain ) {
    ( not at all ) 0.9, 0.1;
    ( yes ) 0.0, 1.0;

}
"""
    )
    found = read_network(path).posterior("Heavy Rain", {"Wet Grass": "wet"})
    assert found["yes"] == pytest.approx(0.2 / 0.28)


@pytest.mark.parametrize("suffix", ["bifxml", "xdsl", "net", "dsl"])
def test_other_tools_formats(tmp_path, suffix):
    gum = pytest.importorskip("pyagrum")
    peer = gum.fastBN("a{x|y|z}->c{low|high}<-b{on|off};c->d[4];a->d")
    gum.saveBN(peer, str(path := tmp_path / f"peer.{suffix}"))
    (packed := tmp_path / f"peer.{suffix}.gz").write_bytes(gzip.compress(path.read_bytes()))
    found = read_network(packed).posterior("a", {"d": "2", "b": "off"})
    exact = gum.getPosterior(peer, target="a", evs={"d": 2, "b": 1}).toarray()
    assert found == pytest.approx(dict(zip("xyz", exact, strict=True)), abs=1e-4)
    path.write_text("net { nonsense")
    with pytest.raises(InputError, match="pyAgrum cannot read"):
        read_network(path)
