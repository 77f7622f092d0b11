"""A process that draws figures for this one, since Matplotlib is not safe on several threads.

This module imports no heavy library, so that a helper can start before this process loads its own.
"""

import pkgutil
from collections.abc import Callable
from typing import Any

import loky


class Helper:
    """It begins to import the plotting libraries at once. Close it when the figures are drawn."""

    def __init__(self) -> None:
        # Unlike the standard library's pool, loky's does not run the user's script again in each
        # process, so a call of `report` needs no `if __name__ == "__main__"` round it.
        self._pool = loky.ProcessPoolExecutor(1)
        self.started = self._pool.submit(pkgutil.resolve_name, f"{__package__}.dispatch:draw")

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        self._pool.submit(function, *arguments).result()

    def close(self) -> None:
        """End the process, even if it is still starting or drawing."""
        self._pool.shutdown(kill_workers=True)


def spare_cores() -> int:
    return loky.cpu_count() - 1
