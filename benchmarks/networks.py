"""Exact inference beside pyAgrum, draws given rare evidence, and the solving of pGCL programs."""

import gzip
import json
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyagrum as gum

from benchmarks.scientific import side_by_side
from benchmarks.timing import Result, best_s
from examples import alarm
from streamuncertain.bayes import read_network
from streamuncertain.programs import parse

REAL = Path(__file__).resolve().parents[2] / "shared" / "data" / "bayes"
PROGRAMS = {
    "gambler's ruin": ("while (0 < x && x < N) { {x++} [1/2] {x--} }", (2_000, 20_000)),
    "coupon collector": (
        "cp := [0]*N; i := 1; x := 0;"
        "while (x < N) { while (cp[i] != 0) { i := uniform(1..N) }; cp[i] := 1; x++ }",
        (8, 11),  # About ten times the states.
    ),
}

Query = tuple[str, dict[str, str]]


def generated(path: Path, nodes: int, generator: np.random.Generator) -> list[Query]:
    """Write a network whose nodes have parents among the eight before them, and ask about it."""
    peer = gum.BayesNet()
    for place in range(nodes):
        peer.add(f"n{place}", int(generator.integers(2, 5)))
        for back in generator.permutation(min(place, 8))[: generator.integers(1, 4)]:
            peer.addArc(f"n{place - 1 - back}", f"n{place}")
    peer.generateCPTs()
    gum.saveBN(peer, str(path))
    picks = [generator.permutation(nodes)[: 1 + nodes // 20] for _ in range(3)]
    return [(f"n{asked}", {f"n{place}": "0" for place in seen}) for asked, *seen in picks]


def peer_posterior(engine: Any, network: Any, node: str, evidence: dict[str, str]) -> None:
    inference = engine(network)
    inference.setEvidence(evidence)
    inference.addTarget(node)
    inference.posterior(node)


def compare(case: str, path: Path, queries: list[Query]) -> Result:
    """Queries a second, beside the faster of pyAgrum's two exact engines."""

    def rate(answer: Any) -> float:
        return len(queries) / best_s(lambda: [answer(*query) for query in queries])

    peer, engines = gum.loadBN(str(path)), (gum.LazyPropagation, gum.VariableElimination)
    theirs = max(rate(partial(peer_posterior, engine, peer)) for engine in engines)
    return Result(case, rate(read_network(path).posterior), "queries/s", "pyAgrum", theirs)


def all_marginals(path: Path, evidence: dict[str, str]) -> Result:
    ours, peer = read_network(path), gum.loadBN(str(path))

    def theirs() -> Any:
        inference = gum.LazyPropagation(peer)
        inference.setEvidence(evidence)
        return [inference.posterior(name) for name in ours.names]

    case = f"all {len(ours.names):,} marginals, given {len(evidence)} nodes"
    return side_by_side(case, "pyAgrum", partial(ours.posteriors, evidence), theirs)


def real(path: Path) -> Iterator[Result]:
    asked: dict[str, list[Query]] = {}
    for query in json.loads((REAL / "queries.json").read_text()):
        if query["posterior"]:
            asked.setdefault(query["network"], []).append((query["query"], query["evidence"]))
    results = []
    for name, queries in asked.items():
        path.write_bytes(gzip.decompress((REAL / name).read_bytes()))
        results.append(compare(name.removesuffix(".bif.gz"), path, queries))
        if name.startswith(("andes", "munin", "pigs")):
            for evidence in ({}, max((given for _, given in queries), key=len)):
                result = all_marginals(path, evidence)
                yield replace(result, case=f"{results[-1].case}, {result.case}")
    yield from results
    ours = statistics.geometric_mean(result.value for result in results)
    theirs = statistics.geometric_mean(result.peer_value or 0 for result in results)
    yield Result("real networks, geometric mean", ours, "queries/s", "pyAgrum", theirs)


def run(seed: int) -> Iterator[Result]:
    gum.setNumberOfThreads(1)  # More threads slow it down on queries this small.
    gum.initRandom(seed + 1)
    generator = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.bif")
        for nodes in (100, 1000):
            yield compare(f"generated, {nodes:,} nodes", path, generated(path, nodes, generator))
        if REAL.is_dir():
            yield from real(path)

    def draw() -> None:
        alarm.NETWORK.variables(alarm.RINGING).match(alarm.WORKING).sample(100, seed=seed)

    yield Result("100 posterior draws of the alarm model", 1e3 * best_s(draw), "ms")
    for name, (text, sizes) in PROGRAMS.items():
        for size in sizes:
            took_s = best_s(partial(parse(text).ert, N=size, x=1))
            yield Result(f"ert of {name}, N = {size:,}", 1e3 * took_s, "ms")
    counted = parse("x := 0; n := 0; while (x < N) { n++; {x++} [1 - x/N] {skip} }")
    for size in (50, 500):
        took_s = best_s(partial(counted.wp, "n", N=size))
        yield Result(f"exact draws to collect {size} coupons", 1e3 * took_s, "ms")
