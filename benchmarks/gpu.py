"""All 361 observables on a CUDA card, against `torch.einsum`, and the test of large matrices."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import graphinv as gi
from benchmarks.autodiff import einsum_values, torch_einsum
from benchmarks.harness import Row, best_time, cold_time, duration

SHAPES = ((200_000, 8, 10), (50_000, 30, 10), (10_000, 100, 10), (24, 2048, None))


def _time(work: Callable[[], object]) -> float:
    import torch

    return best_time(lambda: (work(), torch.cuda.synchronize()), 0.5, 5)


def _evaluation(plan: gi.Plan, n: int, D: int, most: float | None) -> Row:
    import torch

    stack = torch.randn(n, D, D, dtype=torch.float64, device="cuda")
    compiled = torch.compile(plan, fullgraph=True, dynamic=False)
    columns = einsum_values(torch_einsum, plan.observables)
    ways = (compiled, plan, lambda stack: torch.stack(columns(stack), 1))
    expected = ways[-1](stack)
    for way in ways[:-1]:
        assert ((way(stack) - expected).norm(dim=0) < 1e-10 * expected.norm(dim=0)).all()
    ours, plain, peer = (_time(lambda way=way: way(stack)) for way in ways)
    detail = f"{duration(plain)} not compiled, {duration(peer)} by torch.einsum"
    return Row(f"compiled, float64, n = {n:,}, D = {D}", 1e3 * ours, "ms", None, most, detail)


def _captured(step: Callable[[], object]) -> Callable[[], None]:
    import torch

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


def _training(plan: gi.Plan) -> Row:
    import torch

    start = torch.randn(64, 64, 64, device="cuda") / 8
    target = plan(torch.randn_like(start) / 8)
    scale = target.std(0)
    torch.cuda.synchronize()

    def step_with(forward: Callable[[Any], Any]) -> Callable[[], None]:
        stack = start.clone().requires_grad_()
        optimizer = torch.optim.SGD([stack], lr=1e-4)

        def step() -> None:
            optimizer.zero_grad()
            ((forward(stack) - target) / scale).square().mean().backward()
            optimizer.step()

        return step

    compiled = partial(torch.compile, plan, fullgraph=True, dynamic=False)
    ours, graph_only = (_time(_captured(step_with(way))) for way in (compiled(), plan))
    reduced, plain = (_time(step_with(way)) for way in (compiled(mode="reduce-overhead"), plan))
    detail = (
        f"{duration(reduced)} with mode='reduce-overhead' alone, {duration(graph_only)} in a CUDA "
        f"graph alone, {duration(plain)} with neither"
    )
    work = "a training step, compiled and in a CUDA graph, float32, n = 64, D = 64"
    return Row(work, 1e3 * ours, "ms", at_most=1, detail=detail)


def _gaussianity(folder: Path, entries: str) -> Row:
    generator, path = np.random.default_rng(0), folder / "large.npy"
    stack = np.lib.format.open_memmap(path, "w+", np.float32, (32, 4096, 4096))
    draw = generator.standard_normal if entries == "Gaussian" else generator.standard_exponential
    draw(dtype=np.float32, out=stack)
    # The first run compiles the kernels.
    command = "-m", "wick", "gaussianity", path, "--device", "cuda"
    seconds = min(cold_time(*command), cold_time(*command))
    work = f"`wick gaussianity --device cuda`, n = 32, D = 4096, {entries} entries"
    return Row(work, seconds, "s", at_most=10)


def run() -> Iterator[Row]:
    if find_spec("torch") is None or not import_module("torch").cuda.is_available():
        print("\nPyTorch finds no CUDA card here, so nothing was measured.")
        return
    import torch

    torch.manual_seed(0)
    plan = gi.Plan(gi.observables(max_degree=4))
    yield Row(torch.cuda.get_device_name(), 1, "card", detail=f"PyTorch {torch.__version__}")
    for n, D, most in SHAPES:
        yield _evaluation(plan, n, D, most)
    yield _training(plan)
    torch.cuda.empty_cache()
    with tempfile.TemporaryDirectory() as folder:
        for entries in ("Gaussian", "exponential"):
            yield _gaussianity(Path(folder), entries)
