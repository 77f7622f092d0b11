"""The two kinds of candidate that Romano, Vinh, Bailey and Verspoor (2016) compare."""

import numpy as np

import partsim_dask as ps

# The tables of their section 4, turned so that the reference's clusters are the rows. A pure
# candidate keeps three clusters free of strangers, and sweeps every error into the fourth. An even
# one spreads its errors over all four.
TABLES = {
    ("balanced", "pure"): [[17, 0, 0, 8], [0, 17, 0, 8], [0, 0, 17, 8], [0, 0, 0, 25]],
    ("balanced", "even"): [[20, 2, 1, 2], [2, 20, 1, 2], [1, 2, 20, 2], [1, 1, 1, 22]],
    ("unbalanced", "pure"): [[8, 0, 0, 2], [0, 7, 0, 3], [0, 0, 7, 3], [0, 0, 0, 70]],
    ("unbalanced", "even"): [[7, 1, 1, 1], [1, 7, 1, 1], [1, 1, 7, 1], [1, 1, 1, 67]],
}


@ps.experiment(
    "pure_or_even",
    paired=["candidate"],
    builds="labels",
    citation="Romano, Vinh, Bailey and Verspoor 2016",
)
def pure_or_even(rng, n_elements, sizes="balanced", candidate="pure"):
    """A reference of four clusters, whose `sizes` are balanced or not, and a `candidate` with
    errors. A pure one sweeps them all into one cluster, and an even one spreads them over all four.
    """
    table = np.array(TABLES[sizes, candidate])
    row_sums = table.sum(axis=1)
    reference = np.searchsorted(
        row_sums.cumsum(), np.arange(n_elements) * 100 / n_elements, "right"
    )
    thresholds = table.cumsum(axis=1) / row_sums[:, None]
    return reference, (rng.random((n_elements, 1)) >= thresholds[reference]).sum(axis=1)
