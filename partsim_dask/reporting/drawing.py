"""Drawing the figure files, on several processes when there are enough of them.

This process and its helpers take figures from one queue until it is empty.
"""

import operator
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from partsim_dask.analysis.plots.helper import Helper, spare_cores
from partsim_dask.reporting.figures import Plot

_MOST_HELPERS = 7
# A helper must first import its libraries, which takes as long as drawing about this many panels.
_PANELS_A_HELPER = 12


@contextmanager
def drawing(plots: Sequence[Plot], folder: Path, early: Sequence[Helper] = ()) -> Iterator[None]:
    """Write each plot as PNG and PDF. Helpers start at once, and this process after the block.

    `early` are helpers that the caller has already started. They are closed with the others.
    """
    # The largest go first, so that nobody is left with a large one at the end.
    queue = deque(sorted(plots, key=lambda plot: -plot.panels))
    worth = sum(plot.panels for plot in plots) // _PANELS_A_HELPER
    wanted = min(worth, len(plots) - 1, spare_cores(), _MOST_HELPERS)
    settings = _settings()

    def drain(call: Callable[..., None]) -> None:
        from partsim_dask.analysis.plots.dispatch import draw_to_files

        while plot := _take(queue):
            paths = [folder / name for name in plot.files]
            call(draw_to_files, plot.results, plot.options, paths, settings)

    def feed(helper: Helper) -> None:
        # No figure is promised to a helper that is still starting.
        helper.started.result()
        drain(helper.call)

    with (
        warnings.catch_warnings(),
        ThreadPoolExecutor(_MOST_HELPERS) as threads,
        ExitStack() as end,
    ):
        # loky replaces a helper that a large figure has left holding memory. No work is lost.
        warnings.filterwarnings("ignore", "A worker was restarted", UserWarning, "loky")
        feeding = {}
        for i in range(max(wanted, len(early))):
            helper = early[i] if i < len(early) else Helper()
            end.callback(helper.close)
            feeding[helper] = threads.submit(feed, helper)
        # Figures are left in the queue only if an error or Ctrl-C ends the work early.
        end.callback(queue.clear)
        yield
        drain(operator.call)
        for helper, thread in feeding.items():
            if helper.started.done():
                thread.result()


def _settings() -> dict[str, Any]:
    """The user's settings, since a new process has only those of the matplotlibrc file."""
    from matplotlib import rcParams

    # TeX stays off, because it would read a user's names as its own commands.
    return {key: rcParams[key] for key in rcParams if key != "backend"} | {"text.usetex": False}


def _take(queue: deque[Plot]) -> Plot | None:
    try:
        return queue.popleft()
    except IndexError:
        return None
