"""Values and gradients in PyTorch, against one `torch.einsum` for each connected graph."""

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from importlib.util import find_spec
from string import ascii_letters
from typing import Any

import numpy as np

import graphinv as gi
from benchmarks.harness import Row, best_time, speed_up


def einsum_values(einsum: Callable[..., Any], observables: Sequence[gi.Observable]) -> Callable:
    """The peer: the columns of values, with each connected graph contracted once."""
    factors = [observable.components() for observable in observables]
    subscripts = {
        graph: ",".join(f"Z{ascii_letters[i]}{ascii_letters[j]}" for i, j, _ in graph.edges) + "->Z"
        for components in factors
        for graph in components
    }

    def columns(stack: Any) -> list[Any]:
        values = {g: einsum(text, *[stack] * g.degree) for g, text in subscripts.items()}
        return [math.prod([values[g] for g in others], start=values[f]) for f, *others in factors]

    return columns


def torch_einsum(text: str, *operands: Any) -> Any:
    """`torch.einsum` in the best order, found beforehand. Left to itself it is much slower."""
    shapes = tuple(tuple(operand.shape) for operand in operands)
    return _expression(text, shapes)(*operands, backend="torch")


@cache
def _expression(text: str, shapes: tuple[tuple[int, ...], ...]) -> Any:
    import opt_einsum

    return opt_einsum.contract_expression(text, *shapes, optimize="dp")


def _torch_row(
    title: str, observables: list[gi.Observable], n: int, D: int, goal: float | None = None
) -> Row:
    import torch

    generator = torch.Generator().manual_seed(0)
    stack = torch.randn(n, D, D, dtype=torch.float64, generator=generator).requires_grad_()
    weights = torch.randn(n, len(observables), dtype=torch.float64, generator=generator)

    def both_passes(forward: Callable[[Any], Any]) -> tuple[Any, Any]:
        values = forward(stack)
        return values, torch.autograd.grad(values, stack, weights)[0]

    ours = partial(both_passes, gi.Plan(observables))
    columns = einsum_values(torch_einsum, observables)
    peer = partial(both_passes, lambda stack: torch.stack(columns(stack), 1))
    torch.testing.assert_close(ours(), peer(), rtol=1e-7, atol=1e-6)
    work = f"PyTorch, forward and backward, {title}, n = {n}, D = {D}"
    return speed_up(work, best_time(ours), best_time(peer), goal)


def _exact_row() -> Row:
    observables = gi.observables(max_degree=4)
    above, below = np.random.default_rng(0).integers(1, 30, (2, 1, 8, 8)).astype(object)
    stack = np.frompyfunc(Fraction, 2, 1)(above, below)
    ours = partial(gi.Plan(observables), stack)
    peer = partial(einsum_values(partial(np.einsum, optimize="greedy"), observables), stack)
    np.testing.assert_array_equal(ours(), np.transpose(peer()))
    work = "Fractions, all 361 to degree 4, D = 8, against np.einsum"
    return speed_up(work, best_time(ours), best_time(peer), 2)


def run() -> Iterator[Row]:
    yield _exact_row()
    if find_spec("torch") is None:
        return
    quartic = gi.observables(max_degree=4)
    for n, D in ((1, 100), (32, 100), (512, 10), (1, 300)):
        yield _torch_row("all 361 to degree 4", quartic, n, D, 3)
    yield _torch_row("pimo28", gi.observable_set("pimo28"), 64, 100)
