"""PyTorch tensors."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch

from graphinv.contraction.array_api.libraries import ACCELERATOR_ENTRIES, CACHED_ENTRIES, Library
from graphinv.contraction.array_api.operations import Array, Routine
from graphinv.ensemble.sources import EXPECTED
from graphinv.errors import InputError


def stack(parts: Sequence[Array]) -> Array:
    """One tensor from a list of equal ones."""
    return torch.stack([torch.as_tensor(part) for part in parts])


def numpy_dtype(tensor: torch.Tensor) -> type:
    """A NumPy type of the same kind, for the checks that all matrices pass."""
    if tensor.layout != torch.strided:
        raise InputError(f"got a sparse tensor; {EXPECTED}. Convert it with .to_dense()")
    return np.complex64 if tensor.is_complex() else np.float64


def on_host(tensor: torch.Tensor) -> np.ndarray | None:
    """The numbers, where reading them takes no transfer and disturbs no transformation."""
    if tensor.device.type != "cpu" or torch.compiler.is_compiling():
        return None
    try:
        return tensor.detach().numpy()
    except RuntimeError:  # Inside torch.func a tensor has no storage.
        return None


def run(routine: Routine, stacks: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The values, and the stacks as they were computed with."""
    devices = {stack.device for stack in stacks if isinstance(stack, torch.Tensor)}
    if len(devices) > 1:
        listed = " and ".join(sorted(map(str, devices)))
        raise InputError(f"got tensors on {listed}; expected one device")
    device = devices.pop()
    widest = torch.float32 if device.type == "mps" else torch.float64
    types = [s.dtype for s in stacks if isinstance(s, torch.Tensor)]
    narrow = all(t.is_floating_point and t.itemsize <= 4 for t in types)
    dtype = torch.float32 if narrow else widest
    stacks = [
        s.to(dtype) if isinstance(s, torch.Tensor) else torch.tensor(s, dtype=dtype, device=device)
        for s in stacks
    ]
    # Sums of products overflow half precision, to which autocast would narrow them.
    narrowing = torch.amp.is_autocast_available(device.type)
    with torch.autocast(device.type, enabled=False) if narrowing else nullcontext():
        return _Torch(dtype, device).run(routine, stacks), stacks


class _Torch(Library):
    @property
    def block_entries(self) -> int:
        return CACHED_ENTRIES if self.device.type == "cpu" else ACCELERATOR_ENTRIES

    def split(self, stack: Array, size: int) -> Sequence[Array]:
        # The gradient of a slice is as large as the whole stack.
        return stack.split(size) if size < len(stack) else [stack]

    def over_indices(
        self, block: Callable[..., Array], D: int, size: int, arguments: Sequence[Array]
    ) -> Array:
        def part(start: int, *arguments: Array) -> Array:
            return block(torch.arange(start, min(start + size, D), device=self.device), *arguments)

        parts = [partial(part, start) for start in range(0, D, size)]
        if torch.is_grad_enabled() and any(argument.requires_grad for argument in arguments):
            parts = [partial(_Recomputed.apply, part) for part in parts]
        return torch.cat([part(*arguments) for part in parts], dim=-1)


class _Recomputed(torch.autograd.Function):
    """Saves only a function's arguments. Unlike torch.utils.checkpoint, it works in torch.func."""

    generate_vmap_rule = True

    @staticmethod
    def forward(function: Callable[..., Array], *arguments: Array) -> Array:
        return function(*arguments).contiguous()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Array) -> None:
        ctx.function, *arguments = inputs
        ctx.save_for_backward(*arguments)
        ctx.save_for_forward(*arguments)

    @staticmethod
    def backward(ctx: Any, gradient: Array) -> tuple[Array, ...]:
        return None, *torch.func.vjp(ctx.function, *ctx.saved_tensors)[1](gradient)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Array) -> Array:
        # Forward mode cannot be nested, but the transpose of the backward map is the same thing.
        value, backward = torch.func.vjp(ctx.function, *ctx.saved_tensors)[:2]
        return torch.func.vjp(backward, torch.zeros_like(value))[1](tangents)[0]
