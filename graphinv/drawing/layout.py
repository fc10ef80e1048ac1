"""Where the vertices of a connected graph go. Points are complex, and an edge is about 1."""

from functools import lru_cache

import networkx as nx
import numpy as np

_ROOM = 0.52  # between a vertex and an edge that is not its own
_LARGEST_RADIUS = 40
_SMALL = 30
_LONGEST_ROW = 10


@lru_cache(maxsize=4096)
def vertex_positions(links: tuple[tuple[int, int], ...], bulge: float) -> np.ndarray:
    """Points for the vertices 0, 1, ..., of which `links` pairs the neighbours.

    They leave room for edges that curve by `bulge` from the straight line.
    """
    if not links:
        return np.zeros(1, complex)
    ends = np.array(links).T
    distances = nx.floyd_warshall_numpy(nx.Graph(links), range(ends.max() + 1))
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    relaxed = _relaxed(distances, weights)
    # Dense graphs are clearer on one ring, and bushy ones on rings around their centre.
    order = np.angle(relaxed[0]).argsort().argsort()
    ring = np.exp(2j * np.pi * order / len(order))
    depths = distances[distances.max(axis=0).argmin()]

    def untidiness(points: np.ndarray) -> float:
        stress = (weights * (abs(points[:, None] - points) - distances) ** 2).mean()
        crowding = max(0.7 * _growth(points, ends, _ROOM), 1)
        return (0.03 + stress) * crowding**2 * (1 + 3 * _crossings(points, ends) / len(links))

    best = min([*(_cleared(each, ends) for each in relaxed), ring, depths * ring], key=untidiness)
    largest = max(_LARGEST_RADIUS / abs(best).max(), 1)
    airiness = 1 + min(2 * _crossings(best, ends) / len(links), 0.6)
    growth = np.clip(_growth(best, ends, max(_ROOM, 4 * bulge)), airiness, largest)
    return _curled(_level(growth * best, ends))


def _relaxed(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Layouts by stress majorisation: distances on the page approach those in the graph."""
    squares = distances**2 - (distances**2).mean(axis=0)
    spreads, axes = np.linalg.eigh((squares.mean(axis=1, keepdims=True) - squares) / 2)
    # Classical scaling, shaken a little to part equal vertices, and more to find other minima.
    shakes = np.array([1e-3] + [2.0] * 11 if len(distances) <= _SMALL else [1e-3])
    noise = np.random.default_rng(0).normal(size=(len(shakes), len(distances), 2)) @ [1, 1j]
    points = (axes[:, -2:] * np.sqrt(abs(spreads[-2:]))) @ [1j, 1] + shakes[:, None] * noise

    inverse = np.linalg.pinv(np.diag(weights.sum(axis=0)) - weights, hermitian=True)
    for _ in range(300):
        apart = points[:, :, None] - points[:, None, :]
        pushes = weights * distances / np.maximum(abs(apart), 1e-12)
        points, before = (pushes * apart).sum(axis=2) @ inverse, points
        if abs(points - before).max() < 1e-4:
            break
    return points


def _from_edges(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The way to each vertex from the nearest point of each edge. Its own edges count as far."""
    first, second = points[ends]
    along = (points[:, None] - first) / (second - first + 1e-12)
    ways = (along - along.real.clip(0, 1)) * (second - first)
    ways[ends, np.arange(len(first))] = 1e9
    return ways


def _cleared(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Push apart the vertices and the edges that pass too near them."""
    for _ in range(40):
        ways = _from_edges(points, ends)
        pushes = 0.2 * np.maximum(0.7 * _ROOM - abs(ways), 0) * np.sign(ways)
        if abs(pushes).max() < 0.01:
            break
        points = points + pushes.sum(axis=1)
        np.subtract.at(points, ends.ravel(), np.tile(pushes.sum(axis=0), 2) / 2)
    return points


def _growth(points: np.ndarray, ends: np.ndarray, room: float) -> float:
    """The enlargement at which edges are at least 1 long, and `room` from all other vertices."""
    shortest = abs(points[ends[0]] - points[ends[1]]).min() * min(room, 1)
    return room / max(min(shortest, abs(_from_edges(points, ends)).min()), 1e-6)


def _crossings(points: np.ndarray, ends: np.ndarray) -> int:
    first, second = points[ends]
    sides = ((points[:, None] - first) * (second - first).conj()).imag
    straddles = sides[ends[0]] * sides[ends[1]] < -1e-9
    return (straddles & straddles.T).sum() // 2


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
