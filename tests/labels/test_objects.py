"""Clusterings as Python's libraries return them: keyed, listed by members, or with nulls."""

import random

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from IPython.lib.pretty import pretty
from sklearn.metrics import adjusted_rand_score

import partsim_dask as ps
from tests.labels.writers import ARI, SHUFFLED, A, B

MEMBERS = [{0, 1, 2, 11}, {3, 4, 5, 6}, {7, 8, 9, 10}]


def ari(a, b, **options):
    return ps.compare(a, b, "ari", **options)["ari"]


@pytest.mark.parametrize("container", [dict, pd.Series])
@pytest.mark.parametrize("key", [int, lambda i: i + 1, "cell{}".format, "abcdefghijkl".__getitem__])
def test_shuffled_keys_are_never_paired_with_a_list(container, key):
    b = container({key(i): B[i] for i in SHUFFLED})
    with pytest.raises(ps.LabelError, match=r"an order of its own.*dict\(zip\(ids, a\)\)"):
        ps.compare(A, b)
    assert ari(dict(zip(map(key, range(12)), A, strict=True)), b) == ARI
    assert ari(A, container({key(i): B[i] for i in range(12)})) == ARI


def test_the_index_of_a_test_set_is_paired_by_position_with_a_warning():
    with pytest.warns(UserWarning, match="paired by position"):
        assert ari(pd.Series(A, [7 * i for i in SHUFFLED]), np.array(B)) == ARI


def test_ids_from_0_and_from_1_are_not_advised_to_drop():
    a, b = pd.Series(A), pd.Series(B, range(1, 13))
    with pytest.raises(ps.LabelError, match=r"count from 0.*pass plain arrays$"):
        ps.compare(a, b)
    with pytest.warns(UserWarning, match="count from 0"):
        ps.compare(a, b, missing="drop")


@pytest.mark.parametrize(
    "container",
    [
        pa.array,
        lambda values: pa.chunked_array([values[:5], values[5:]]),
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pa.table({"x": values}),
        pl.Series,
        lambda values: pl.DataFrame({"x": values}),
        lambda values: pd.array(values, "Int64"),
    ],
)
def test_a_null_does_not_merge_large_labels(container):
    scores = ps.compare([*A, 0], container([*(x + 2**60 for x in B), None]), "ari", missing="drop")
    assert (scores["ari"], scores.n_dropped) == (ARI, 1)


def test_labels_that_floats_may_have_merged_are_warned_of():
    with pytest.warns(UserWarning, match="may have merged"):
        ps.compare([*A, 0], pd.Series([*(x + 2**60 for x in B), None]), missing="drop")


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_the_columns_of_a_table_are_clusterings(table):
    assert ps.compare_many(table({"a": A, "b": B}), "a", "ari").value.item() == ARI
    with pytest.raises(ps.LabelError, match="2 columns"):
        ps.compare(table({"a": A, "b": B}), table({"a": A, "b": B}))


@pytest.mark.parametrize(
    "listed",
    [
        lambda: MEMBERS,
        lambda: iter(MEMBERS),
        lambda: set(map(frozenset, MEMBERS)),
        lambda: [sorted(each, reverse=True) for each in MEMBERS],
        lambda: [np.array(list(each)) for each in MEMBERS],
        lambda: [*MEMBERS, set()],
        lambda: dict(zip("xyz", MEMBERS, strict=True)),
    ],
)
def test_clusters_by_their_members(listed):
    assert ari(A, listed()) == ari({i: A[i] for i in SHUFFLED}, listed()) == ARI


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ([{0, 1}, {1, 2}], "element 1 in two clusters, 0 and 1"),
        ({"x": ["p", "q"], "y": ["q"]}, "element 'q' in two clusters, 'x' and 'y'"),
        ([[0, 0], [1]], "element 0 twice in cluster 0.*pass an image as a NumPy array"),
        ([{"ann", "bob"}, {"eve"}], "b has none"),
        ([set(), set()], "empty"),
        ([[[0]], [[1]]], "collections of collections"),
    ],
)
def test_members_that_are_no_partition(listed, message):
    with pytest.raises(ps.LabelError, match=message):
        ps.compare(listed, [0, 1, 1])


def test_the_communities_of_networkx():
    graph = nx.les_miserables_graph()
    found = nx.community.louvain_communities(graph, seed=0)
    other = list(nx.community.label_propagation_communities(graph))
    labels = [
        [next(i for i, members in enumerate(communities) if node in members) for node in graph]
        for communities in (found, other)
    ]
    assert ari(found, other) == pytest.approx(adjusted_rand_score(*labels))
    grid = nx.community.greedy_modularity_communities(nx.grid_2d_graph(4, 4))
    assert ari(grid, {node: i for i, members in enumerate(grid) for node in members}) == 1


def test_the_communities_of_igraph():
    random.seed(0)  # igraph draws from Python's generator
    graph = igraph.Graph.Famous("Zachary")
    a, b = graph.community_multilevel(), graph.community_walktrap().as_clustering()
    expected = pytest.approx(igraph.compare_communities(a, b, "adjusted_rand"))
    assert ari(a, b) == expected and ari(a.membership, b) == expected


def test_a_notebook_shows_what_was_read():
    shown = pretty(ps.compare(dict(enumerate(A)), {i: min(B[i], 1) for i in SHUFFLED}, "ri"))
    assert shown.splitlines()[1:] == [
        "a: 3 clusters, the largest with 33.3% of 12 elements",
        "b: 2 clusters, the largest with 66.7% of 12 elements",
        "matched by id",
    ]
