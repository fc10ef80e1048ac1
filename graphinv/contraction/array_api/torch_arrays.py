"""PyTorch tensors."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from array_api_compat import torch as xp

from graphinv.contraction.array_api.operations import Array, Block, Library, Routine
from graphinv.contraction.planning.steps import Sizes
from graphinv.errors import InputError


def library_for(tensors: Sequence[torch.Tensor]) -> Library:
    """How to compute with these tensors."""
    device, *others = {tensor.device for tensor in tensors}
    if others:
        listed = " and ".join(sorted(map(str, [device, *others])))
        raise InputError(f"got tensors on {listed}; expected one device")
    narrow = all(tensor.is_floating_point() and tensor.itemsize <= 4 for tensor in tensors)
    dtype = torch.float32 if narrow or device.type == "mps" else torch.float64
    traced = torch._guards.detect_fake_mode(tensors) is not None
    return _Torch(xp, dtype, device, accelerated=device.type != "cpu", stepwise=traced)


class _Torch(Library):
    def convert(self, stack: Array) -> Array:
        if isinstance(stack, torch.Tensor):
            return stack.to(self.dtype)
        return torch.tensor(stack, dtype=self.dtype, device=self.device)

    def readable(self, array: Array) -> bool:
        transformed = torch._C._functorch.is_functorch_wrapped_tensor(array)
        return not (self.accelerated or self.stepwise or transformed)

    def run(self, routine: Routine, sizes: Sizes, *stacks: Array) -> Array:
        kind = self.device.type
        autocast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        matmul = (torch.backends.mkldnn if kind == "cpu" else torch.backends.cuda).matmul
        rounded = matmul.fp32_precision in ("tf32", "bf16") or (autocast and self.stepwise)
        if rounded and self.dtype == torch.float32 and kind != "mps":
            # These settings also govern the backward pass, long after any context of ours has
            # closed. Neither touches float64.
            wide = replace(self, dtype=torch.float64)
            return wide.run(routine, sizes, *map(wide.convert, stacks)).float()
        # Sums of products overflow half precision, to which autocast would narrow them.
        with torch.autocast(kind, enabled=False) if autocast else nullcontext():
            return (self.run_whole if self.stepwise else super().run)(routine, sizes, *stacks)

    def split(self, stack: Array, size: int) -> Sequence[Array]:
        # The gradient of a slice is as large as the whole stack.
        return stack.split(size) if size < len(stack) else [stack]

    def pick(self, bundle: Array, places: bytes) -> Array:
        table = _table if self.stepwise else _resident_table
        return bundle.index_select(-2, table(places, self.device))

    def over_indices(self, block: Block, length: int, size: int, *arguments: Array) -> Array:
        def recomputed(index: slice, count: int, *arguments: Array) -> Array:
            return _Recomputed.apply(partial(block, index, count), *arguments)

        needed = torch.is_grad_enabled() and any(argument.requires_grad for argument in arguments)
        return super().over_indices(recomputed if needed else block, length, size, *arguments)


def _table(places: bytes, device: torch.device) -> torch.Tensor:
    return torch.tensor(np.frombuffer(places, np.int32).tolist(), device=device)


@cache
def _resident_table(places: bytes, device: torch.device) -> torch.Tensor:
    """Sent once and never freed, since a CUDA graph may hold its address."""
    with torch.inference_mode(False), torch._C._DisableFuncTorch():
        return _table(places, device)


class _Recomputed(torch.autograd.Function):
    """Saves only a function's arguments. Unlike torch.utils.checkpoint, it works in torch.func."""

    generate_vmap_rule = True

    @staticmethod
    def forward(function: Block, *arguments: Array) -> Array:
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
