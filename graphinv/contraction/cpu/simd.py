"""SIMD values for Numba: *lanes* are one register of float64, and a *block* is a square of them.

Each function here emits a few LLVM instructions, which LLVM maps to the processor's own. Stating
the vectors ourselves keeps a block in registers and fixes the order of every sum, with no
``fastmath``. Pointers are bare, and nothing here checks bounds.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

LANES = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4

Pointer = Any
_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, error_model="numpy", **_OPTIONS)
called = njit(error_model="numpy", **_OPTIONS)

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(64)


class _Lanes(types.Type):
    """Numba's type for one register."""


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _Lanes) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _Lanes(f"float64x{LANES}")
_BLOCK = types.UniTuple(_LANES, LANES)


def _emits(result: Any = None) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a Numba function that is always inlined.

    Blocks come and go as lists of lanes. The result's type defaults to the first argument's.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                cgutils.unpack_tuple(builder, value)
                if isinstance(value.type, ir.ArrayType)
                else value
                for value in cgutils.unpack_tuple(builder, arguments[0])
            ]
            value = emit(builder, *values)
            if isinstance(value, list):
                return cgutils.pack_array(builder, value)
            return context.get_dummy_value() if value is None else value

        def typed(_: Any, *arguments: Any) -> Any:
            return (result or arguments[0])(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typed)

    return decorate


def _shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), LANES)(list(picks)))


def _splat(builder: Any, number: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, _INDEX(0))
    return _shuffle(builder, vector, vector, [0] * LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _as_vectors(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, LANES).as_pointer())


def _widen(builder: Any, vector: Any) -> Any:
    return vector if vector.type == _VECTOR else builder.fpext(vector, _VECTOR)


def _load(builder: Any, pointer: Any) -> Any:
    return _widen(builder, builder.load(_as_vectors(builder, pointer), align=1))


def _load_first(builder: Any, pointer: Any, count: Any) -> Any:
    lanes = ir.VectorType(_INDEX, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", lanes, _splat(builder, count))
    vectors = _as_vectors(builder, pointer)
    kind = vectors.type.pointee
    name = f"llvm.masked.load.v{LANES}{kind.element.intrinsic_name}.p0"
    return _widen(builder, _call(builder, name, kind, vectors, ir.IntType(32)(1), mask, kind(None)))


def _store(builder: Any, pointer: Any, lanes: Any) -> None:
    builder.store(lanes, _as_vectors(builder, pointer), align=1)


def _rows(builder: Any, pointer: Any, stride: Any) -> list[Any]:
    # An empty asm hides where the pointer came from. Otherwise LLVM unrolls these short loops and
    # gives every row a running address of its own, which spills registers.
    hide = ir.InlineAsm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0")
    pointer = builder.call(hide, [pointer], attrs=("convergent", "nounwind", "readnone"))
    return [builder.gep(pointer, [builder.mul(stride, _INDEX(row))]) for row in range(LANES)]


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f64", _VECTOR, a, b, c)


def _by_row(operation: Callable[..., Any], *values: Any) -> Any:
    return list(map(operation, *values)) if isinstance(values[0], list) else operation(*values)


def _interleave(builder: Any, first: Any, second: Any, run: int) -> tuple[Any, Any]:
    """Swap the odd runs of lanes in `first` with the even runs in `second`."""
    low = [LANES + lane - run if lane & run else lane for lane in range(LANES)]
    high = [pick + run for pick in low]
    return _shuffle(builder, first, second, low), _shuffle(builder, first, second, high)


_RUNS = [1 << stage for stage in range(LANES.bit_length() - 1)]


def _pointer_at(kind: Any) -> Any:
    """The function from an address to a pointer."""
    pointer = cpu_target.target_context.get_value_type(types.CPointer(kind))
    return _emits(types.CPointer(kind))(lambda builder, address: builder.inttoptr(address, pointer))


doubles_at, floats_at, integers_at = map(_pointer_at, [types.float64, types.float32, types.int64])


@_emits(types.CPointer(types.int64))
def as_integers(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, _INDEX.as_pointer())


@_emits()
def _advance(builder: Any, pointer: Any, count: Any) -> Any:
    return builder.gep(pointer, [count])


@overload(operator.add, jit_options={"forceinline": True})
def _pointer_plus_count(pointer, count):  # type: ignore[no-untyped-def]
    if isinstance(pointer, types.CPointer) and isinstance(count, types.Integer):
        return lambda pointer, count: _advance(pointer, count)
    return None


@_emits(_LANES)
def zero_lanes(builder: Any) -> Any:
    return _VECTOR(None)


@_emits(_BLOCK)
def zero_block(builder: Any) -> Any:
    return [_VECTOR(None)] * LANES


@_emits(_LANES)
def load(builder: Any, pointer: Any) -> Any:
    """Consecutive numbers, float32 or float64."""
    return _load(builder, pointer)


@_emits(_LANES)
def load_first(builder: Any, pointer: Any, count: Any) -> Any:
    """`count` numbers and then zeros, without touching the memory beyond them."""
    return _load_first(builder, pointer, count)


@_emits(types.void)
def store(builder: Any, pointer: Any, lanes: Any) -> None:
    _store(builder, pointer, lanes)


@_emits(types.void)
def prefetch(builder: Any, address: Any) -> None:
    """Ask for a line of memory to be brought into the second cache. No address can fault."""
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    for_reading, second_cache, as_data = map(ir.IntType(32), (0, 2, 1))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, second_cache, as_data)


@_emits(_BLOCK)
def load_block(builder: Any, pointer: Any, stride: Any) -> Any:
    """Rows that lie `stride` apart. A stride of 0 repeats one row."""
    return [_load(builder, row) for row in _rows(builder, pointer, stride)]


@_emits(_BLOCK)
def load_first_columns(builder: Any, pointer: Any, stride: Any, count: Any) -> Any:
    """`load_first` for each row of a block."""
    return [_load_first(builder, row, count) for row in _rows(builder, pointer, stride)]


@_emits(_BLOCK)
def spread(builder: Any, pointer: Any, stride: Any) -> Any:
    """The block whose row r has pointer[r * stride] in every lane."""
    return [_splat(builder, builder.load(row)) for row in _rows(builder, pointer, stride)]


@_emits(types.void)
def store_block(builder: Any, pointer: Any, stride: Any, block: Any) -> None:
    for row, lanes in zip(_rows(builder, pointer, stride), block, strict=True):
        _store(builder, row, lanes)


@_emits()
def multiply(builder: Any, a: Any, b: Any) -> Any:
    """a b, entry by entry, for lanes or blocks."""
    return _by_row(builder.fmul, a, b)


@_emits()
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c, entry by entry."""
    return _by_row(lambda *lanes: _multiply_add(builder, *lanes), a, b, c)


@_emits(_BLOCK)
def transpose(builder: Any, block: Any) -> Any:
    for run in _RUNS:
        for row in range(LANES):
            if not row & run:
                block[row], block[row + run] = _interleave(
                    builder, block[row], block[row + run], run
                )
    return block


@_emits(_LANES)
def row_totals(builder: Any, block: Any) -> Any:
    """Lane r is the sum of row r."""
    for run in _RUNS:
        pairs = zip(block[::2], block[1::2], strict=True)
        block = [builder.fadd(*_interleave(builder, first, second, run)) for first, second in pairs]
    return block[0]


@_emits(_LANES)
def add_column_dots(builder: Any, lanes: Any, a: Any, b: Any) -> Any:
    """Lane j gains sum_r a_rj b_rj."""
    dots = builder.fmul(a[0], b[0])
    for row in range(1, LANES):
        dots = _multiply_add(builder, a[row], b[row], dots)
    return builder.fadd(lanes, dots)


@_emits(types.float64)
def total(builder: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    for run in reversed(_RUNS):
        swapped = _shuffle(builder, lanes, lanes, [lane ^ run for lane in range(LANES)])
        lanes = builder.fadd(lanes, swapped)
    return builder.extract_element(lanes, _INDEX(0))
