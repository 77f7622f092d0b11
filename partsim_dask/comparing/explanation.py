"""An account of a table by reference cluster: where each went, and what that cost."""

import math
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from partsim_dask.contingency import Contingency
from partsim_dask.kernels.best_matches import match_rows
from partsim_dask.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FATES = ("intact", "nearly intact", "split", "merged", "split and merged")
# In real data nearly every cluster loses or gains a few elements. One in ten is worth a name.
_ONE_IN = 10
_ROWS_SHOWN = 10


class Explanation:
    """Why two clusterings differ, cluster by cluster. `explain` makes one.

    Attributes
    ----------
    clusters : pandas.DataFrame
        A row for each reference cluster, indexed by its label, with the largest `share` first.

        - ``size``: its number of elements.
        - ``best_match``: the candidate cluster with which it has the highest Jaccard index.
        - ``jaccard``: the elements that the two share, over those in either.
        - ``fate``: "split" if a tenth or more of it lies outside the best match; "merged" if a
          tenth or more of the best match comes from elsewhere; "split and merged" if both hold;
          and otherwise "nearly intact", or "intact" if the two are the same.
        - ``pieces``: the number of candidate clusters that hold some of it.
        - ``split_off``: its elements outside the best match, and ``split_to``: the candidate
          cluster that took the most of them.
        - ``merged_in``: the other elements of the best match, and ``merged_from``: the reference
          cluster that gave the most of them.
        - ``share``: its part of the variation of information. The shares sum to 1.
        - ``pair_share``: its part of the pairs of elements on which the clusterings disagree. A
          pair that spans two reference clusters counts half for each.
    vi : float
        The variation of information, in bits.
    n_elements, n_dropped : int
        The numbers of elements that were compared, and that were left out.
    """

    def __init__(self, table: Contingency, row_labels: Any, col_labels: Any, dropped: int) -> None:
        self._table = table
        self._row_labels, self._col_labels = pd.Index(row_labels), pd.Index(col_labels)
        self.n_elements, self.n_dropped = table.n, dropped
        matches, sums, row_top, col_top = match_rows(
            table.rows, table.cols, table.counts, table.row_sums, table.col_sums
        )
        (best, shared, pieces), (jaccard, nats, pairs) = matches.T, sums.T
        self.vi = float(nats.sum()) / table.n / math.log(2)
        split_off, merged_in = table.row_sums - shared, table.col_sums[best] - shared
        is_split = split_off * _ONE_IN >= table.row_sums
        is_merged = merged_in * _ONE_IN >= table.col_sums[best]
        fates = np.where(split_off + merged_in > 0, 1 + is_split + 2 * is_merged, 0)
        columns = {
            "size": table.row_sums,
            "best_match": self._col_labels.take(best).array,
            "jaccard": jaccard,
            "fate": pd.Categorical.from_codes(fates, list(FATES)),
            "pieces": pieces,
            "split_off": split_off,
            "split_to": _largest_other(row_top, best, self._col_labels),
            "merged_in": merged_in,
            "merged_from": _largest_other(col_top[best], np.arange(len(best)), self._row_labels),
            "share": nats / (nats.sum() or 1),
            "pair_share": pairs / (pairs.sum() or 1),
        }
        # Rounded, so that the order of the additions does not decide between equal shares.
        self._worst_first = np.lexsort((jaccard, -columns["share"].astype(np.float32)))
        frame = pd.DataFrame(columns, index=self._row_labels.rename("cluster"), copy=False)
        self.clusters = frame.take(self._worst_first)

    @cached_property
    def overlaps(self) -> pd.DataFrame:
        """Every piece of every reference cluster, in the order of `clusters`, the largest first.

        Returns
        -------
        pandas.DataFrame
            The columns `cluster`, `candidate` and `count`.

        Examples
        --------
        >>> import partsim_dask as ps
        >>> ps.explain(list("aaab"), list("xxyy")).overlaps.query("cluster == 'a'")
          cluster candidate  count
        0       a         x      2
        1       a         y      1
        """
        table = self._table
        order = np.lexsort((table.cols, -table.counts, np.argsort(self._worst_first)[table.rows]))
        return pd.DataFrame(
            {
                "cluster": self._row_labels.take(table.rows[order]),
                "candidate": self._col_labels.take(table.cols[order]),
                "count": table.counts[order],
            }
        )

    def plot(self, worst: int = 15) -> "Figure":
        """Draw the overlaps of the worst clusters, beside those of all if there are more.

        Parameters
        ----------
        worst : int, default 15
            How many reference clusters to show by name, from 1 to 60.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import partsim_dask as ps
        >>> ps.explain(list("aaab"), list("xxyy")).plot().savefig("overlaps.png")
        """
        from matplotlib import pyplot

        from partsim_dask.analysis.plots.saving import TrueTypeFigure

        return self._draw(worst, partial(pyplot.figure, FigureClass=TrueTypeFigure))

    def _draw(self, worst: int, new_figure: Any) -> "Figure":
        from partsim_dask.comparing.picture import draw_overlaps

        shares = self.clusters["share"].to_numpy()
        labels = self._row_labels, self._col_labels
        return draw_overlaps(self._table, labels, self._worst_first, shares, worst, new_figure)

    @property
    def summary(self) -> str:
        """The fates of the clusters, and where the disagreement lies, in a sentence or two.

        Returns
        -------
        str

        Examples
        --------
        >>> import partsim_dask as ps
        >>> ps.explain([1, 1, 2], [5, 5, 6]).summary
        '2 reference clusters: 2 intact.'
        """
        fates = self.clusters["fate"].value_counts(sort=False)
        tally = ", ".join(f"{count:,} {fate}" for fate, count in fates.items() if count)
        text = f"{counted(len(self.clusters), 'reference cluster')}: {tally}."
        if not self.vi:
            return text
        running = self.clusters["share"].to_numpy().cumsum()
        few = int(np.searchsorted(running, 0.5 - 1e-9)) + 1
        subject = "The worst accounts" if few == 1 else f"The worst {few:,} account"
        return f"{text} {subject} for {running[few - 1]:.0%} of the VI of {self.vi:.3g} bits."

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.clusters.head(_ROWS_SHOWN).to_string()}"

    def _repr_html_(self) -> str:
        return f"<p>{self.summary}</p>{self.clusters.head(_ROWS_SHOWN).to_html()}"


def save_picture(explanation: Explanation, path: str, worst: int) -> None:
    """Write the picture without pyplot, which would look for a screen."""
    from partsim_dask.analysis.plots.saving import TrueTypeFigure, save_figure

    save_figure(explanation._draw(worst, TrueTypeFigure), [path])


def _largest_other(top: NDArray, excluded: NDArray, labels: pd.Index) -> Any:
    """From each line's two largest entries, the label of the larger one that is not excluded."""
    count, partner = np.where((top[:, 1] == excluded)[:, np.newaxis], top[:, 2:], top[:, :2]).T
    # Whole numbers get a type that can be missing, so that they do not turn into floats.
    values = pd.array(labels.to_numpy()) if labels.dtype.kind in "iub" else labels.array
    return values.take(np.where(count > 0, partner, -1), allow_fill=True)
