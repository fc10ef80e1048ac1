"""Where the vertices of a connected graph go. Points are complex, and an edge is about 1."""

from functools import lru_cache

import numpy as np

Links = tuple[tuple[int, int], ...]

_VERTEX_ROOM = 0.6
_EDGE_ROOM = 0.38
_LARGEST_RADIUS = 40
_SMALL = 30
_LONGEST_ROW = 10


@lru_cache(maxsize=4096)
def vertex_positions(links: Links) -> np.ndarray:
    """Points for the vertices 0, 1, ..., of which `links` pairs the neighbours."""
    if not links:
        return np.zeros(1, complex)
    ends = np.array(links).T
    distances = _distances(ends)
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    relaxed = _relaxed(_starts(distances), distances, weights)
    candidates = [*[_cleared(points, ends) for points in relaxed], *_round_layouts(distances)]

    def untidiness(points: np.ndarray) -> float:
        stress = (weights * (abs(points[:, None] - points) - distances) ** 2).mean()
        crossings = _crossings(points, ends) / len(links)
        return (0.03 + stress) * max(_growth(points, ends), 1) ** 2 * (1 + 3 * crossings)

    scores = np.array([untidiness(points) for points in candidates])
    best = candidates[int((scores < 1.02 * scores.min()).argmax())]
    airiness = 1 + min(_crossings(best, ends) / len(links), 0.6) ** 0.7
    largest = max(_LARGEST_RADIUS / abs(best - best.mean()).max(), 1)
    return _curled(_level(best * np.clip(_growth(best, ends), airiness, largest), ends))


def _distances(ends: np.ndarray) -> np.ndarray:
    size = ends.max() + 1
    distances = np.where(np.eye(size), 0.0, size)
    distances[ends[0], ends[1]] = distances[ends[1], ends[0]] = 1
    for via in range(size):
        np.minimum(distances, distances[via, :, None] + distances[via], out=distances)
    return distances


def _starts(distances: np.ndarray) -> np.ndarray:
    """Classical scaling, shaken a little to part equal vertices, and more to find other minima."""
    squares = distances**2 - (distances**2).mean(axis=0)
    spreads, axes = np.linalg.eigh((squares.mean(axis=1, keepdims=True) - squares) / 2)
    scaled = (axes[:, -2:] * np.sqrt(abs(spreads[-2:]))) @ [1j, 1]
    shakes = [1e-3] + [2.0] * (11 if len(distances) <= _SMALL else 0)
    noise = np.random.default_rng(0).normal(size=(len(shakes), len(distances), 2)) @ [1, 1j]
    return scaled + np.array(shakes)[:, None] * noise


def _relaxed(points: np.ndarray, distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Stress majorisation: distances on the page approach those in the graph."""
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=0)) - weights, hermitian=True)
    for _ in range(300):
        apart = points[:, :, None] - points[:, None, :]
        pushes = weights * distances / np.maximum(abs(apart), 1e-12)
        points, before = (pushes * apart).sum(axis=2) @ inverse, points
        if abs(points - before).max() < 1e-4:
            break
    return points


def _round_layouts(distances: np.ndarray) -> list[np.ndarray]:
    """One ring for dense graphs, and rings around the centre for bushy ones."""
    size = len(distances)
    centre = int(distances.max(axis=0).argmin())
    depths = distances[centre]
    parents = ((distances == 1) & (depths[:, None] == depths + 1)).argmax(axis=1)
    routes = {centre: [centre]}
    for vertex in np.argsort(depths, kind="stable")[1:]:
        routes[vertex] = [*routes[parents[vertex]], vertex]
    leaves = sorted(routes[v] for v in range(size) if v not in np.delete(parents, centre))
    turns, counts = np.zeros(size), np.zeros(size)
    for place, route in enumerate(leaves):
        turns[route] += place / len(leaves)
        counts[route] += 1
    walk = [0]
    while len(walk) < size:
        walk.append(min(set(range(size)) - set(walk), key=distances[walk[-1]].__getitem__))
    ring = np.exp(2j * np.pi * np.argsort(walk) / size)
    return [ring, depths * np.exp(2j * np.pi * turns / counts)]


def _from_edges(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The way to each vertex from the nearest point of each edge. Its own edges count as far."""
    first, second = points[ends]
    along = (points[:, None] - first) / (second - first + 1e-12)
    ways = (along - along.real.clip(0, 1)) * (second - first)
    ways[ends, np.arange(len(first))] = 1e9
    return ways


def _cleared(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Push apart the vertices and the edges that pass too near them."""
    points = points.copy()
    for _ in range(40):
        ways = _from_edges(points, ends)
        pushes = 0.2 * np.maximum(_EDGE_ROOM - abs(ways), 0) * np.exp(1j * np.angle(ways))
        if abs(pushes).max() < 0.01:
            break
        points += pushes.sum(axis=1)
        np.subtract.at(points, ends.ravel(), np.tile(pushes.sum(axis=0), 2) / 2)
    return points


def _growth(points: np.ndarray, ends: np.ndarray) -> float:
    """The enlargement that keeps each vertex clear of the others and of edges not its own."""
    between = abs(points[:, None] - points) + np.diag(np.full(len(points), np.inf))
    beside = abs(_from_edges(points, ends)).min()
    room = min(between.min() / _VERTEX_ROOM, beside / _EDGE_ROOM, between[ends[0], ends[1]].min())
    return 1 / max(room, 1e-6)


def _crossings(points: np.ndarray, ends: np.ndarray) -> int:
    first, second = points[ends]
    sides = ((points[:, None] - first) * (second - first).conj()).imag
    straddles = sides[ends[0]] * sides[ends[1]] < -1e-9
    return int((straddles & straddles.T).sum()) // 2


def _level(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Turn to a low picture on its broad side, with the first vertices on the left."""
    points = points - points.mean()
    edges = points[ends[1]] - points[ends[0]]
    moment = (points**2).sum()
    elongated = abs(moment) > 0.1 * (abs(points) ** 2).sum()
    angles = np.angle([moment]) / 2 if elongated else np.angle([*edges, *(edges * 1j)])
    turned = points * np.exp(-1j * angles)[:, None]
    points = turned[np.ptp(turned.imag, axis=1).round(2).argmin()]
    if points.imag.max() + points.imag.min() < -0.01:
        points = points.conj()
    return -points.conj() if points.real @ np.arange(len(points)) < 0 else points


def _curled(points: np.ndarray) -> np.ndarray:
    """Bend a long, thin graph into an open ring."""
    width, height = np.ptp(points.real), np.ptp(points.imag)
    if width < _LONGEST_ROW or width < 8 * height:
        return points
    radius = (width + 2) / (2 * np.pi)
    return 1j * (radius + points.imag - points.imag.min()) * np.exp(-1j * points.real / radius)
