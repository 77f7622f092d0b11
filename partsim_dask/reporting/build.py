"""Writing a report's files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import xarray as xr

from partsim_dask.analysis.explorer.sources import prepared, row_statistics
from partsim_dask.analysis.plots.helper import Helper
from partsim_dask.analysis.stats import table
from partsim_dask.analysis.stats.results import loaded_if_small
from partsim_dask.analysis.stats.summary import STATISTICS
from partsim_dask.errors import InputError
from partsim_dask.reporting import page
from partsim_dask.reporting.drawing import drawing
from partsim_dask.reporting.figures import chosen_plots, paper_plots
from partsim_dask.reporting.folder import replacing
from partsim_dask.reporting.paper.claims import write_claims
from partsim_dask.reporting.paper.study import paper_study
from partsim_dask.reporting.sections.material import material_of
from partsim_dask.text import write_csv


def report(ds: xr.Dataset, out: str | os.PathLike[str]) -> Path:
    """Write a report on some results: one web page, with figures and tables as files beside it.

    The page, ``index.html``, stands alone and works offline. It opens with the sweep's title and
    what the sweep found, and has an explorer of the statistics. The figures are written as PNG
    and PDF, and the statistics as ``statistics.csv``. Where the results hold the experiments of
    the paper, ``claims.csv`` has a verdict on each of its claims.

    Parameters
    ----------
    ds : xarray.Dataset
        What `run`, `load` or `lazy` returns, or any slice of it. Only finished values count.
    out : str or path
        The folder to write to, which is made if need be. The files of an earlier report in it
        are replaced, and any other file is left alone.

    Returns
    -------
    pathlib.Path
        The path of the page.

    Raises
    ------
    InputError
        If `out` is a file or a store, or if a file of the user's own would be overwritten.

    Examples
    --------
    >>> import partsim_dask as ps
    >>> grid = {"n_elements": [100], "n_clusters": [5]}
    >>> sweep = ps.Sweep(experiments=["shuffle"], measures=["nmi"], replicates=5, grid=grid)
    >>> ps.report(ps.run(sweep, progress=False), "shuffle-report").as_posix()
    'shuffle-report/index.html'
    """
    if not isinstance(ds, xr.Dataset):
        raise InputError(f"a report is on a Dataset, not a {type(ds).__name__}; use load(store)")
    return write_report(ds, Path(out))


def write_report(ds: xr.Dataset, out: Path, helpers: Sequence[Helper] = ()) -> Path:
    """See `report`. `helpers` have been started early, and share the drawing of the figures."""
    # One reading serves all parts, which then agree even if a run is still writing.
    ds = loaded_if_small(prepared(ds))
    stats = row_statistics(ds)
    study = paper_study(ds)
    plots = [*(paper_plots(study) if study else ()), *chosen_plots(ds, stats["count"], study)]
    names = [name for plot in plots for name in plot.files]
    names += ["statistics.csv", *(["claims.csv"] if study else []), "index.html"]

    folder = out.expanduser()
    with replacing(folder, names) as draft, drawing(plots, draft, helpers):
        with _opened(draft / "statistics.csv") as file:
            write_csv(file, table.columns(stats, STATISTICS), table.rows(stats, STATISTICS))
        material = material_of(ds, stats, study)
        if material.claims:
            with _opened(draft / "claims.csv") as file:
                write_claims(file, material.claims)
        with _opened(draft / "index.html") as file:
            file.write(page.render(material, plots))
    return folder / "index.html"


def _opened(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", newline="")
