"""Eight floats at a time, for kernels.

A node's rows are some twenty numbers long, too short for the loops that LLVM vectorises by itself.
These operations become whatever vector instructions the processor has. `load` and `store` check
no bounds, so rows are padded to a multiple of `WIDTH`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from termwise.contracts import Floats

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


def padded(*shape: int) -> Floats:
    """Zeros, in rows that start on a cache line and hold at least `shape[-1]` numbers."""
    stride = (-(-shape[-1] // WIDTH) | 1) * WIDTH  # an odd number of lines spreads over the cache
    size = stride * math.prod(shape[:-1])
    memory = np.zeros(size + WIDTH)
    start = -memory.ctypes.data // 8 % WIDTH
    return memory[start : start + size].reshape(*shape[:-1], stride)


_Lanes = type("_Lanes", (types.Type,), {"__module__": __name__})
_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _spread(builder: Any, value: Any) -> Any:
    """A number stands for eight copies of itself."""
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(function: Any, emit: Callable[..., Any]) -> None:
    """Give a function of two numbers its meaning for lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_spread(builder, value) for value in values))

    pairs = [(_lanes, _lanes), (_lanes, types.float64), (types.float64, _lanes)]
    type_callable(function)(lambda context: lambda a, b: _lanes if (a, b) in pairs else None)
    for pair in pairs:
        lower_builtin(function, *pair)(lower)


def larger(a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where `a` is NaN."""


def below(a: Any, b: Any) -> Any:
    """1 in the lanes where a < b, and 0 in the others."""


_FUSE = ("contract",)
_define(operator.add, lambda to, a, b: to.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda to, a, b: to.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda to, a, b: to.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda to, a, b: to.fdiv(a, b))
_define(larger, lambda to, a, b: to.select(to.fcmp_ordered(">", a, b), a, b))
_define(below, lambda to, a, b: to.uitofp(to.fcmp_ordered("<", a, b), _VECTOR))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(row.data, [values[1]]), _VECTOR.as_pointer())


def _load(typing: Any, row: Any, start: Any) -> Any:
    """row[start : start + WIDTH]"""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _lanes(row, types.intp), lower


def _store(typing: Any, row: Any, start: Any, lanes: Any) -> Any:
    """row[start : start + WIDTH] = lanes"""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.none(row, types.intp, _lanes), lower


def _full(typing: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _lanes(types.float64), lambda context, builder, _, values: _spread(builder, values[0])


def _any(typing: Any, lanes: Any) -> Any:
    """Whether any lane is above zero."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", values[0], _VECTOR(None)), ir.IntType(8))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_lanes), lower


load, store, full, any_positive = map(intrinsic, (_load, _store, _full, _any))
