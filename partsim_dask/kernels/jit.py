"""How the package's loops are compiled: on first use, for one signature, and cached on disk."""

import functools
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import event
from numba.extending import intrinsic

from partsim_dask.kernels import cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Argument types. A read-only type accepts writable arrays too.
INT = types.int64
FLOAT = types.float64
INTS = types.Array(types.int64, 1, "C", readonly=True)
FLOATS = types.Array(types.float64, 1, "C", readonly=True)
INDICES = types.Array(types.int32, 1, "C", readonly=True)
OUT_INTS = types.Array(types.int64, 1, "C")
OUT_INDICES = types.Array(types.int32, 1, "C")
OUT_FLOATS = types.Array(types.float64, 1, "C")
STATE = types.Array(types.uint64, 1, "C")
STATES = types.Array(types.uint64, 2, "C")
INT_ROWS = types.Array(types.int64, 2, "C", readonly=True)
OUT_INT_ROWS = types.Array(types.int64, 2, "C")
OUT_FLOAT_ROWS = types.Array(types.float64, 2, "C")

_compiling = threading.Lock()


class _Loading(threading.local):
    seconds = 0.0


_loading = _Loading()


def working_clock() -> float:
    """Seconds, less those that this thread has spent waiting for kernels to compile or load."""
    return time.perf_counter() - _loading.seconds


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, started: Any) -> None:
        # A plug-in may compile functions of its own, which our cache does not keep.
        if str(started.data["dispatcher"].py_func.__module__).startswith("partsim_dask."):
            self._callback()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Within this block, any thread calls `callback` before it compiles a kernel.

    Loading a kernel from the cache is not compiling. One kernel can cause many calls.
    """
    with event.install_listener("numba:compile", _CompileListener(callback)):
        yield


class Kernel:
    """A function that Python calls, which is compiled or loaded at its first call."""

    def __init__(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], nogil: bool
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self._arguments, self._nogil = function, arguments, nogil
        self._compiled: Any = None
        self.module, self.name = function.__module__.rpartition(".")[2], function.__name__
        self.line = function.__code__.co_firstlineno

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self.load())(*arguments)

    def __reduce__(self) -> str:
        return self.name

    @property
    def is_ready(self) -> bool:
        """Whether its first call will need no compiling."""
        return self._compiled is not None or cache.marker(self.module, self.name).exists()

    def load(self) -> Any:
        started = time.perf_counter()
        with _compiling:
            self._compiled = self._compiled or self._compile()
        _loading.seconds += time.perf_counter() - started
        return self._compiled

    def _compile(self) -> Any:
        options: Any = _options(self._function) | {"nogil": self._nogil}
        try:
            with cache.caching(self.module, self.name):
                if found := cache.load(self._function, self._arguments, options):
                    return found
                return numba.njit(self._arguments, cache=True, **options)(self._function)
        except Exception:
            # The cache is unwritable, full or damaged. A real fault of the kernel is raised again.
            return numba.njit(self._arguments, **options)(self._function)


def kernel(*arguments: Any, nogil: bool = True) -> Callable[[Function], Function]:
    """Make a function a `Kernel`, given the types of its arguments.

    A kernel has one signature, because processes that cache different signatures of one function
    at the same moment can mix them up.
    """
    return cast(Any, functools.partial(Kernel, arguments=arguments, nogil=nogil))


def helper(function: Function) -> Function:
    """Mark a function that only kernels and other helpers call."""
    options: Any = _options(function) | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def allocating(function: Function) -> Function:
    """Mark a kernel or helper that makes or returns an array, or calls one that does.

    The others are compiled without Numba's reference counts, which takes a fifth less time.
    """
    cast(Any, function).allocates = True
    return function


def _options(function: Callable[..., Any]) -> dict[str, Any]:
    counts_references = getattr(function, "allocates", False)
    return {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": counts_references}


def as_helper(function: Function) -> Function:
    """A kernel, in the form that other kernels can call."""
    return helper(inspect.unwrap(function))


@intrinsic
def _prefetch(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # The flags say: for reading, into the outer caches, and data rather than code.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(2), flag(1)])

    return types.void(address), generate


#: In a kernel, ask the processor to start loading the memory at an address. It changes no value.
prefetch: Any = _prefetch
