"""How kernels are compiled, and the few machine instructions that Numba has no name for."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Emitter = Callable[..., Any]

I1, I8, I16, I32, I64 = (ir.IntType(width) for width in (1, 8, 16, 32, 64))

# What Numba compiles for: this CPU, unless NUMBA_CPU_NAME and NUMBA_CPU_FEATURES say otherwise.
_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
ARM = _TRIPLE.startswith(("aarch64", "arm64"))
FEATURES = frozenset(name[1:] for name in _FEATURES.split(",") if name.startswith("+"))

_KERNEL_FILES = (
    "kernels/*.py",
    "contents.py",
    "directory.py",
    "interface.py",
    "partitions/clustering.py",
)
_SOURCES = xxhash.xxh32_hexdigest(
    b"".join(
        file.read_bytes()
        for pattern in _KERNEL_FILES
        for file in sorted(Path(__file__).parents[1].glob(pattern))
    )
)


def compiled(function: Function) -> Function:
    """Compile on first use, run without the GIL, and keep the machine code on disk."""
    # Numba names its cache after the function, and misses changes to the files that it calls.
    function.__qualname__ += f"_{_SOURCES}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the user's cache directory is writable.
        return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A part of a kernel. It allocates nothing, so it need not count references to arrays."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", **options)(function))


def emitted(emit: Emitter) -> Callable[..., int]:
    """Turn `emit(builder, *values) -> value`, which writes LLVM IR, into a call for kernels.

    Arguments and result are 64-bit integers; memory is passed by address.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *values)

    @wraps(emit)
    def typer(typing_context: Any, *arguments: Any) -> Any:
        return types.int64(*[types.int64] * len(arguments)), generate

    return cast(Callable[..., int], intrinsic(typer))


def record(*fields: str) -> np.dtype[np.void]:
    """A structure of 64-bit integers, which is how kernels take many arguments."""
    return np.dtype([(field, np.int64) for field in fields], align=True)


def at(builder: Any, address: Any, kind: Any, offset: Any = 0) -> Any:
    """A pointer to a `kind` that lies `offset` bytes past the address."""
    offset = I64(offset) if isinstance(offset, int) else offset
    byte = builder.gep(builder.inttoptr(address, I8.as_pointer()), [offset])
    return builder.bitcast(byte, kind.as_pointer())


def load(builder: Any, address: Any, kind: Any, offset: Any = 0) -> Any:
    return builder.load(at(builder, address, kind, offset), align=1)


def llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def request(builder: Any, address: Any, offset: Any) -> None:
    """Start bringing a line into the cache. Any address will do: a prefetch never faults."""
    line = at(builder, address, I8, offset)
    to_read, keep_close, data = I32(0), I32(3), I32(1)
    llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, to_read, keep_close, data)


def pick(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    """The numbered lanes of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(lanes))


def splat(builder: Any, value: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return pick(builder, single, single, [0] * lanes)


def lanes_within(builder: Any, sums: Any, limit: Any) -> Any:
    """A bit for each 32-bit lane that is at most the limit."""
    lanes = sums.type.count
    within = builder.icmp_signed("<=", sums, splat(builder, builder.trunc(limit, I32), lanes))
    return builder.zext(builder.bitcast(within, ir.IntType(lanes)), I64)


@emitted
def read64(builder: Any, address: Any) -> Any:
    return load(builder, address, I64)


@emitted
def read32(builder: Any, address: Any) -> Any:
    return builder.zext(load(builder, address, I32), I64)


@emitted
def read16(builder: Any, address: Any) -> Any:
    return builder.zext(load(builder, address, I16), I64)


@emitted
def has_bit(builder: Any, bitmap: Any, bit: Any) -> Any:
    word = load(builder, bitmap, I64, builder.shl(builder.lshr(bit, I64(6)), I64(3)))
    return builder.and_(builder.lshr(word, builder.and_(bit, I64(63))), I64(1))


@emitted
def write64(builder: Any, address: Any, value: Any) -> Any:
    builder.store(value, at(builder, address, I64), align=1)
    return value


@emitted
def copy(builder: Any, target: Any, source: Any, size: Any) -> Any:
    cgutils.raw_memcpy(builder, at(builder, target, I8), at(builder, source, I8), size, 1)
    return size


@emitted
def prefetch(builder: Any, address: Any) -> Any:
    request(builder, address, 0)
    return address


@emitted
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, I1(0))


@emitted
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@emitted
def take_ticket(builder: Any, counter: Any) -> Any:
    """Add one to a counter that threads share; the value before."""
    return builder.atomic_rmw("add", at(builder, counter, I64), I64(1), "monotonic")
