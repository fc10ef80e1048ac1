"""What training scripts do: compile, capture, and lower the precision of products."""

import numpy as np
import pytest

import graphinv as gi

torch = pytest.importorskip("torch")
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

K4 = "ij,ik,il,jk,jl,kl"
OBSERVABLES = ["ii", "ij,jk,kk", "ij,ji,kl", "ij,jk,ki", {"ij,ik": 2, "ii,ij": -0.5}]
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def normal(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(shape, generator=generator, dtype=dtype).requires_grad_()


def both_passes(function, stack):
    values = function(stack)
    return values, torch.autograd.grad(values.square().sum(), stack)[0]


def compiled(function, graphs, **options):
    """Traced as for any compiler, with the graphs kept in place of generating code from them."""
    from torch._dynamo.backends.common import aot_autograd

    def keep(graph, _):
        graphs.append(graph)
        return torch._functorch.aot_autograd.make_boxed_func(graph.forward)

    torch.compiler.reset()
    return torch.compile(
        function, fullgraph=True, backend=aot_autograd(fw_compiler=keep), **options
    )


class Recorder(TorchDispatchMode):
    """Lists each operation with the type of its result."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.calls.append((operation.overloadpacket.__name__, getattr(result, "dtype", None)))
        return result


def test_one_graph_each_way_serves_any_number_of_matrices():
    plan, graphs = gi.Plan(OBSERVABLES), []
    function = compiled(plan, graphs, dynamic=True)
    for stack in (normal(5, 3, 3), normal(7, 3, 3)):
        torch.testing.assert_close(both_passes(function, stack), both_passes(plan, stack))
    assert len(graphs) == 2
    with torch.no_grad():
        for stack in (normal(5, 3, 3), normal(5, 6, 6)):
            torch.testing.assert_close(function(stack), plan(stack))


def test_loops_mappings_and_evaluate_compile():
    plan = gi.Plan(K4)

    def function(M):
        return plan(M) + gi.evaluate("W_ij v_j -> i", {"W": M, "v": M[0]})

    M = normal(3, 3)
    torch.testing.assert_close(both_passes(compiled(function, []), M), both_passes(function, M))


def test_a_compiled_function_tells_plans_apart():
    function, M = compiled(lambda plan, M: plan(M), []), torch.tensor([[1.0, 2], [3, 4]])
    assert [function(gi.Plan(text), M) for text in ("ii", "ij")] == [5, 10]


def test_a_second_call_takes_nothing_from_the_host_and_gives_it_nothing():
    plan, stack = (
        gi.Plan([*OBSERVABLES, K4]),
        torch.empty(4, 3, 3, device="meta", requires_grad=True),
    )
    with torch.inference_mode():  # What this call keeps must also serve for gradients.
        plan(stack)
    with pytest.MonkeyPatch.context() as patch, Recorder() as recorder:
        for maker in ("tensor", "as_tensor", "asarray", "from_numpy"):
            patch.delattr(torch, maker)
        both_passes(plan, stack)
    names = {name for name, _ in recorder.calls}
    assert "index_select" in names
    assert not names & {"lift_fresh", "_to_copy", "_local_scalar_dense", "where"}


@pytest.mark.parametrize("setting", ["high", "medium"])
def test_products_keep_full_precision_in_both_passes(setting):
    plan, stack = gi.Plan(OBSERVABLES), normal(2, 32, 32, dtype=torch.float32)
    torch.set_float32_matmul_precision(setting)
    try:
        with Recorder() as recorder:
            values, gradient = both_passes(plan, stack)
        assert torch.get_float32_matmul_precision() == setting
    finally:
        torch.set_float32_matmul_precision("highest")
    assert {dtype for name, dtype in recorder.calls if name.endswith("mm")} == {torch.float64}
    assert values.dtype == gradient.dtype == torch.float32
    np.testing.assert_allclose(values.detach(), plan(stack.detach().numpy()), rtol=1e-6)


def test_autocast_does_not_reach_a_compiled_backward_pass():
    plan, stack = gi.Plan("ij,jk,ki"), normal(2, 8, 8, dtype=torch.float32)
    with torch.autocast("cpu"):
        values = compiled(plan, [])(stack)
    gradient = torch.autograd.grad(values.sum(), stack)[0]
    torch.testing.assert_close(gradient, 3 * (stack @ stack).mT)
