"""Where compiled kernels are kept on disk. It leans on unofficial parts of Numba.

Numba's own cache notices a change to a kernel's file, but not to the helpers that it imports.
It also keeps the code for all processors under one index, which two machines that share a home
folder can mix up by writing at once. So each module gets a folder whose name is a digest of its
source, of the source that it imports, and of the processor.
"""

import functools
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import platformdirs

_KERNELS = Path(__file__).parent
_IMPORT = re.compile(r"^from partsim_dask\.kernels(?:\.(\w+) import| import (\([^)]*\)|.*))", re.M)


def folder_of(module: str) -> Path:
    """The folder for the kernels of one module of this package."""
    return _root() / f"{module}-{_digest(module)}"


def _root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("partsim-dask"))


def marker(module: str, kernel: str) -> Path:
    """An empty file that shows, without Numba's help, that a kernel has been cached."""
    return folder_of(module) / f"{kernel}.cached"


@functools.cache
def _digest(module: str) -> str:
    # Numba keeps each installation's code apart, so the markers must be kept apart too.
    setting = numba.__version__, sys.version, _processor(), str(_KERNELS)
    digest = hashlib.sha256(repr(setting).encode())
    for name in sorted(sources_of(module)):
        digest.update(_SOURCES[name].encode())
    return digest.hexdigest()[:16]


def sources_of(module: str) -> set[str]:
    """A module of this package, and all those that it imports, directly or not."""
    found = {module}
    for single, several in _IMPORT.findall(_SOURCES[module]):
        for name in _SOURCES.keys() & re.findall(r"\w+", single or several):
            found |= sources_of(name)
    return found


# Read now, so that a file edited while the program runs does not give its name to the old code.
_SOURCES = {path.stem: path.read_text(encoding="utf-8") for path in _KERNELS.glob("*.py")}


@functools.cache
def _processor() -> tuple[Any, ...]:
    """All that decides which instructions Numba may use, including the user's overrides."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every platform.
        features = ""
    config: Any = numba.config
    overrides = config.CPU_NAME, config.CPU_FEATURES, bool(config.ENABLE_AVX)
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, *overrides


@contextmanager
def caching(module: str, kernel: str) -> Iterator[None]:
    """A kernel that is compiled with `cache=True` within this block goes to its module's folder.

    Numba documents only an environment variable for this, which would move the caches of every
    other library too. tests/kernels/test_cache.py fails if the setting behind it changes.
    """
    # Where Numba cannot write, it falls back to a folder of its own, which has none of our keys.
    _make(folder := folder_of(module))
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        yield
    except Exception:
        # The folder may be damaged, and Numba would never replace it.
        shutil.rmtree(folder, ignore_errors=True)
        raise
    else:
        marker(module, kernel).touch()
    finally:
        config.CACHE_DIR = previous


def load(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Within `caching`, the function's cached machine code, or None.

    Numba's own loading first imports its whole compiler and SciPy's linear algebra, which takes
    half a second and which finished code does not need. Where another version of Numba lacks a
    name that is used here, its own loading takes over, and tests/kernels/test_cache.py fails.
    """
    try:
        from numba.core.compiler_lock import global_compiler_lock
        from numba.core.runtime import rtsys

        compiled = numba.njit(cache=True, **options)(function)
        with global_compiler_lock:
            rtsys.initialize(compiled.targetctx)
            found = compiled._cache._load_overload(arguments, compiled.targetctx)
            if found is None:
                return None
            compiled.add_overload(found)
        compiled.disable_compile()
    except (ImportError, AttributeError, TypeError):
        return None
    return compiled


def is_writable() -> bool:
    """Whether kernels can be kept on disk. If not, each process compiles its own."""
    try:
        _make(_root())
    except OSError:
        return False
    return True


def _make(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(folder)
