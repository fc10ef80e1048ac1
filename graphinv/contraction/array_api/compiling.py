"""Calls under `torch.compile`, whose tracer of Python code must not enter the planner.

It records one opaque call instead. The next stage runs that call on tensors without data, and so
sees only array operations. An opaque call takes text but no objects, so functions go by a handle.
"""

import sys
from collections.abc import Callable
from uuid import uuid4
from weakref import WeakValueDictionary

from graphinv.ensemble.devices import DeviceArray

FUNCTIONS: WeakValueDictionary[str, Callable[..., DeviceArray]] = WeakValueDictionary()


def handle_for(function: Callable[..., DeviceArray]) -> str:
    """The text that stands for `function` in `opaque.call`. None is ever used twice."""
    FUNCTIONS[handle := uuid4().hex] = function
    return handle


def is_compiling() -> bool:
    """Whether this code is being read by the tracer, and not run."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()
