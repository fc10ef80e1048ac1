"""The opaque call of `compiling`. Marking it loads PyTorch's compiler, which takes seconds."""

import torch

from graphinv.contraction.array_api.compiling import FUNCTIONS


@torch.compiler.allow_in_graph
def call(handle: str, *arguments: object, **options: object) -> torch.Tensor:
    return torch.compiler.disable(FUNCTIONS[handle])(*arguments, **options)
