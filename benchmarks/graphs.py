"""Sparse graphs: against SciPy's products and igraph's motifs, at a million nodes, and in bulk."""

import multiprocessing
import resource
import sys
from collections.abc import Iterator

import igraph
import numpy as np
from scipy import sparse

import graphinv as gi
from benchmarks.harness import DATA, Row, best_time, duration, speed_up

CYCLES = ["ij,jk,ki", "ij,jk,kl,li"]
IGRAPH_SECONDS = 8
"""igraph visits every connected set of 4 nodes, which takes it minutes on the real graphs."""


def undirected(edges: np.ndarray, nodes: int) -> sparse.csr_array:
    u, v = edges[:, edges[0] != edges[1]].astype(np.int32)
    both_ways = np.ones(2 * len(u), bool), (np.r_[u, v], np.r_[v, u])
    return sparse.csr_array(both_ways, (nodes, nodes)).astype(float)


def generated(nodes: int, edges: int, hubs: bool) -> sparse.csr_array:
    """Edges between random nodes. With hubs, degrees follow a power law of exponent 2.5."""
    random = np.random.default_rng(0)
    appeal = random.permutation(np.arange(1, nodes + 1) ** (-2 / 3 * hubs))
    return undirected(random.choice(nodes, (2, edges), p=appeal / appeal.sum()), nodes)


def molecules(count: int) -> list[sparse.csr_array]:
    """Branched chains of 10 to 40 atoms, with a ring of 3 to 6 for every eight atoms."""
    random, made = np.random.default_rng(0), []
    for atoms in random.integers(10, 41, 1000):
        later = np.r_[1:atoms, random.integers(5, atoms, atoms // 8)]
        steps = np.r_[random.choice([1, 1, 1, 2, 3], atoms - 1), random.integers(2, 6, atoms // 8)]
        made.append(undirected(np.array([later, np.maximum(later - steps, 0)]), atoms))
    return [made[index % len(made)].copy() for index in range(count)]


def scipy_cycles(A: sparse.csr_array) -> list[float]:
    square = A @ A
    return [square.multiply(A).sum(), square.data @ square.data]


def igraph_motifs(graph: igraph.Graph) -> tuple[float, list[float]]:
    found: list[float] = []
    seconds = best_time(lambda: found.extend(graph.motifs_randesu(4)), 0, 1)
    return seconds, sorted(filter(np.isfinite, found))


def against_peers(name: str, A: sparse.csr_array) -> Iterator[Row]:
    assert gi.evaluate(CYCLES, A).tolist() == scipy_cycles(A)
    products = best_time(lambda: scipy_cycles(A))
    ours = best_time(lambda: gi.evaluate(CYCLES, A, workers=1), 0.5)
    yield speed_up(f"{name}: triangles and 4-cycles against SciPy", ours, products, 4)

    four = gi.patterns("connected", 4)
    counts = gi.subgraph_counts(four, A, induced=True)
    ours = best_time(lambda: gi.subgraph_counts(four, A, induced=True, workers=1), 0.5)
    work = f"{name}: induced 4-node counts"
    graph = igraph.Graph(A.shape[0], np.transpose(sparse.triu(A).nonzero()))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(igraph_motifs, [igraph.Graph()])  # Imports are not timed.
        try:
            peer, found = pool.apply_async(igraph_motifs, [graph]).get(IGRAPH_SECONDS + 1)
            assert found == sorted(counts)
            yield speed_up(f"{work} against igraph", ours, peer, 10)
        except multiprocessing.TimeoutError:
            yield speed_up(f"{work} against igraph, stopped unfinished", ours, IGRAPH_SECONDS, 10)
    yield Row(f"{work}, in the time of SciPy's products", ours / products, "x", at_most=1.5)


def large(nodes: int, hubs: bool) -> tuple[float, float, float]:
    """Our time, that of SciPy's transpose, and the whole process's peak in GB."""
    A = generated(nodes, 10 * nodes, hubs)
    chosen = [*gi.patterns("trees", max_vertices=6), CYCLES[0]]
    seconds = best_time(lambda: gi.evaluate(chosen, A, workers=1))
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    return seconds, best_time(A.T.tocsr, 0.3), peak


def run() -> Iterator[Row]:
    # A child's peak memory counts its parent's, so these come first.
    for hubs in (False, True):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            small, big = pool.starmap(large, [(10**5, hubs), (10**6, hubs)])
        name = f"a million nodes, ten million edges, {'hubs' if hubs else 'even degrees'}"
        yield Row(f"{name}: trees to 6 vertices and the triangle", big[0], "s", at_most=60)
        yield Row(f"{name}: peak memory", big[2], "GB", at_most=2)
        growth, limit = big[0] / small[0], None if hubs else 12  # Hubs grow with the graph.
        detail = f"from {duration(small[0])}; SciPy's transpose grows {big[1] / small[1]:.0f} times"
        yield Row(f"{name}: against a tenth of it", growth, "x", None, limit, detail)

    for path in sorted((DATA / "graphs").glob("*_edges.csv")):
        edges = np.loadtxt(path, int, delimiter=",", skiprows=1).T
        A = undirected(edges, edges.max() + 1)
        yield from against_peers(path.stem.removesuffix("_edges"), A)
    for nodes in (1000, 20_000):
        yield from against_peers(f"{nodes:,} nodes with hubs", generated(nodes, 5 * nodes, True))

    listed, five = molecules(100_000), gi.patterns("connected", max_vertices=5)
    for work, function in [("values", gi.evaluate), ("copies", gi.subgraph_counts)]:
        seconds = best_time(lambda function=function: function(five, listed), 0, 1)
        yield Row(f"100,000 molecules: {work} of the 30 patterns", seconds, "s", at_most=10)

    random = np.random.default_rng(0)
    full = [random.normal(size=(size, size)) for size in random.integers(20, 120, 200)]
    ours = best_time(lambda: gi.evaluate("pimo28", full, workers=1))
    loop = best_time(lambda: [gi.evaluate("pimo28", matrix, workers=1) for matrix in full])
    yield Row("200 full matrices of mixed sizes, in the time of a loop over them", ours / loop, "x")
