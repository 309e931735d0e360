"""Teaches Numba our functions: most `ops` as a few instructions, and the rest from their code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from . import bits, chance, ops
from .layout import MOVES, WIDTH
from .numba_internals import emit_call, signature_of
from .ops import prefetch

INT = types.int64
BOOL = types.boolean
BIT, BYTE, INT32, WORD = map(ir.IntType, (1, 8, 32, 64))
FLOAT = ir.FloatType()
FUSED = ("contract",)  # lets a product and a sum be one instruction
STRIP = 96  # floats, which take 12 of the 16 registers of AVX2

Emitter = Callable[[Any, Any, Any, Any], Any]  # context, builder, signature and arguments
OPS: set[object] = set()  # those that are written as instructions


def _define(function: Any, signature_for: Callable[..., Any], emit: Emitter) -> None:
    @wraps(function)  # Numba reads the names of the parameters
    def typer(*kinds: Any) -> Any:
        return signature_for(*map(types.unliteral, kinds))

    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(emit)


# Plain functions


def _define_as(function: Any, source: Any) -> None:
    _define(function, lambda *kinds: signature_of(source, kinds), partial(emit_call, source))


@cache
def allow_calls(function: Any) -> None:
    """Let compiled code call a plain function."""
    _define_as(function, function)


def _store(table: Any, i: Any, column: Any, value: Any) -> None:
    table[i, np.uint64(column)] = value  # unsigned, so that it is not tested for a negative index


def _look_ahead(state: Any, i: int, log: Any) -> None:
    prefetch(state, (i + 16) * WIDTH, WIDTH)
    nearer = i + 8 if i + 8 < len(log) else i  # its row has arrived by now
    prefetch(log, nearer * log.shape[1] + state[nearer * WIDTH + MOVES], 1)


# Functions that are compiled from other code than their own.
FORMS: dict[Any, Any] = {
    ops.store: _store,
    ops.look_ahead: _look_ahead,
    bits.nth: bits.nth_of_one,
    chance.deal: chance.deal_one,
}

for _function, _source in FORMS.items():
    _define_as(_function, _source)


# The ops


def _op(function: Any, signature_for: Callable[..., Any]) -> Callable[[Emitter], Emitter]:
    def define(emit: Emitter) -> Emitter:
        OPS.add(function)
        _define(function, signature_for, emit)
        return emit

    return define


def _either(condition: Any, yes: Any, no: Any) -> Any:
    kind = from_dtype(np.result_type(str(yes), str(no)))
    return kind(BOOL, kind, kind)


@_op(ops.select, _either)
def _select(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.select(*arguments)


@_op(ops.some, lambda condition: BOOL(BOOL))
@_op(ops.those, lambda values, condition: values(values, BOOL))
def _first(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return arguments[0]


@_op(ops.count, lambda bits: INT(INT))
def _count(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(arguments[0])


@_op(ops.lowest, lambda bits: INT(INT))
def _lowest(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.cttz(arguments[0], BIT(0))


@_op(ops.highest, lambda bits: INT(INT))
def _highest(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.sub(WORD(63), builder.ctlz(arguments[0], BIT(0)))


@_op(ops.times, lambda a, b: INT(INT, INT))
def _times(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """This product wraps, where Numba's own leaves an overflow undefined."""
    return builder.and_(builder.mul(*arguments), WORD(ops.INT_MAX))


@_op(ops.scratch, lambda: types.CPointer(INT)())
@_op(ops.float_scratch, lambda: types.CPointer(types.float64)())
def _scratch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    item = context.get_value_type(signature.return_type.dtype)
    return cgutils.alloca_once(builder, item, size=ops.SCRATCH_SIZE)


@_op(ops.onward, lambda buffer, start: types.CPointer(buffer.dtype)(buffer, INT))
def _onward(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A bare address. Indexing it skips an array's strides, and its test for a negative index."""
    address, start = arguments
    kind = signature.args[0]
    if isinstance(kind, types.Buffer):
        address = context.make_array(kind)(context, builder, address).data
    return builder.gep(address, [start])


@_op(ops.copy_into, lambda out, source, items: types.none(out, out, INT))
def _copy_into(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    cgutils.raw_memcpy(builder, *arguments, itemsize=signature.args[0].dtype.bitwidth // 8)
    return context.get_dummy_value()


@_op(ops.spread, lambda out, start, bits: types.none(out, INT, INT))
def _spread(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Copy each byte of the word to eight lanes of a vector, where each lane tests one bit."""
    address = _onward(context, builder, signature, arguments[:2])
    lanes = ir.VectorType(BYTE, 32)
    source = builder.bitcast(arguments[2], ir.VectorType(BYTE, 8))
    # A minimum with 1 is one instruction, but LLVM makes two of it if every lane has that limit.
    limits = lanes([2, 1, 1, 1, 1, 1, 1, 1] * 4)  # where the lowest bit is tested, any will do
    for first in (0, 24):  # two halves, which overlap
        picks = ir.VectorType(INT32, 32)([bit // 8 for bit in range(first, first + 32)])
        copies = builder.shuffle_vector(source, source, picks)
        tested = builder.and_(copies, lanes([1 << bit % 8 for bit in range(32)]))
        flags = builder.select(builder.icmp_unsigned("<", tested, limits), tested, limits)
        target = builder.bitcast(builder.gep(address, [WORD(first)]), lanes.as_pointer())
        builder.store(flags, target, align=1)
    return context.get_dummy_value()


@_op(ops.split, lambda out, start, word: types.none(out, INT, INT))
def _split(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _onward(context, builder, signature, arguments[:2])
    builder.store(arguments[2], builder.bitcast(address, WORD.as_pointer()), align=1)
    return context.get_dummy_value()


@_op(ops.nonzeros, lambda values: INT(values))
def _nonzeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    window = ir.VectorType(FLOAT, ops.WINDOW)
    values = builder.load(builder.bitcast(arguments[0], window.as_pointer()), align=4)
    flags = builder.fcmp_unordered("!=", values, window(None))
    return builder.zext(builder.bitcast(flags, ir.IntType(ops.WINDOW)), WORD)


@_op(ops.add_rows, lambda out, *_: types.none(out, out, INT, out, INT))
def _add_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A strip of columns at a time, so that the sums stay in registers."""
    width = arguments[2]
    with cgutils.for_range_slice(builder, WORD(0), width, WORD(STRIP)) as (start, _):
        left = builder.sub(width, start)
        size = builder.select(builder.icmp_signed("<", left, WORD(STRIP)), left, WORD(STRIP))
        for lanes in range(ops.LANES, STRIP + 1, ops.LANES):
            with builder.if_then(builder.icmp_signed("==", size, WORD(lanes))):
                _add_strip(builder, start, lanes // ops.LANES, *arguments)
    return context.get_dummy_value()


@contextmanager
def _while_any(builder: Any, bits: Any) -> Iterator[None]:
    """A loop until a variable is zero. It is not unrolled, since its remainder would mispredict."""
    test, body, end = map(builder.append_basic_block, ("test", "body", "end"))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(builder.icmp_unsigned("!=", builder.load(bits), WORD(0)), body, end)
    builder.position_at_end(body)
    yield
    builder.branch(test)
    builder.position_at_end(end)


def _add_strip(builder: Any, start: Any, vectors: int, *arguments: Any) -> None:
    """`add_rows`, for so many vectors of each row, from the column `start`."""
    out, matrix, width, weights, picked = arguments
    vector = ir.VectorType(FLOAT, ops.LANES)

    def addresses(floats: Any, offset: Any) -> list[Any]:
        first = builder.bitcast(builder.gep(floats, [offset]), vector.as_pointer())
        return [builder.gep(first, [WORD(n)]) for n in range(vectors)]

    targets = addresses(out, start)
    sums = [cgutils.alloca_once_value(builder, builder.load(one, align=4)) for one in targets]
    left = cgutils.alloca_once_value(builder, picked)
    with _while_any(builder, left):
        rows = builder.load(left)
        row = builder.cttz(rows, BIT(1))
        builder.store(builder.and_(rows, builder.sub(rows, WORD(1))), left)
        weight = builder.load(builder.gep(weights, [row]))
        in_one_lane = builder.insert_element(vector(ir.Undefined), weight, INT32(0))
        first_lane = ir.VectorType(INT32, ops.LANES)(None)
        in_every_lane = builder.shuffle_vector(in_one_lane, in_one_lane, first_lane)
        sources = addresses(matrix, builder.add(builder.mul(row, width), start))
        for total, source in zip(sums, sources, strict=True):
            product = builder.fmul(in_every_lane, builder.load(source, align=4), flags=FUSED)
            builder.store(builder.fadd(builder.load(total), product, flags=FUSED), total)
    for total, target in zip(sums, targets, strict=True):
        builder.store(builder.load(total), target, align=4)


@_op(ops.prefetch, lambda buffer, start, items: types.none(buffer, INT, INT))
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    first = _onward(context, builder, signature, arguments[:2])
    per_line = 512 // signature.args[0].dtype.bitwidth
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
    with cgutils.for_range_slice(builder, WORD(0), arguments[2], WORD(per_line)) as (item, _):
        address = builder.bitcast(builder.gep(first, [item]), cgutils.voidptr_t)
        builder.call(hint, [address, INT32(0), INT32(3), INT32(1)])  # to be read, soon, as data
    return context.get_dummy_value()
