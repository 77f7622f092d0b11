"""The sentences of the report, on results whose truth is known."""

import html
import os
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partsim_dask as ps
from partsim_dask.reporting import page
from partsim_dask.reporting.sections import sections_of
from partsim_dask.reporting.sections.phrases import listed, percent, score
from partsim_dask.reporting.sections.section import TextTable
from partsim_dask.reporting.sections.trends import FLAT, course_of
from tests.analysis.stats.datasets import results
from tests.reporting.pages import material_of, visible_text
from tests.support import run_here

pytestmark = pytest.mark.filterwarnings("error")
MEASURES = {"up": {"direction": "similarity"}, "down": {"direction": "distance"}}


def sections(ds):
    return {section.key: section for section in sections_of(material_of(ds))}


def said(section):
    return " ".join(section.findings)


def table(section):
    found = next(item for item in section.content if isinstance(item, TextTable))
    return {row[0]: row[1:] for row in found.rows}


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def run(experiment="random", measures=("ri", "ari"), replicates=20, **grid):
    sweep = ps.Sweep(experiments=[experiment], measures=measures, replicates=replicates, grid=grid)
    return run_here(sweep)


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ([0, 1, 2], ("rises", [0, 2])),
        ([2, 2.1, 0], ("falls", [0, 2])),
        ([0, 2, 1], ("rises and then falls", [0, 1, 2])),
        ([2, 0, 1], ("falls and then rises", [0, 1, 2])),
        ([0, 2, 1, 3], ("varies", [0, 3])),
        ([0, 0.3, 0.15], ("varies", [0, 1])),
        ([0, 0.15, 0.1], (FLAT, [0, 2])),
    ],
)
def test_the_course_of_a_mean(means, expected):
    assert course_of(np.array(means), np.full(len(means), 0.1), ordered=True) == expected


@given(st.lists(st.integers(-9, 9), min_size=2, max_size=7))
def test_a_rise_is_a_fall_read_backwards(means):
    means, margins = np.array(means), np.full(len(means), 1.2)
    forwards, backwards = (course_of(x, margins, ordered=True)[0] for x in (means, means[::-1]))
    assert backwards == {"rises": "falls", "falls": "rises"}.get(forwards, forwards)
    assert forwards != "rises" or means[-1] - means[0] > 2.4


def test_noise_is_not_called_a_trend():
    names = [f"m{i}" for i in range(100)]
    ds = results(noise(10, 5, 100), moves=range(10), replicate=range(5), measure=names)
    assert {row[-1] for row in table(sections(ds)["trends"]).values()} == {FLAT}


def test_a_trend_is_quoted_with_its_ends_whatever_the_order_of_the_labels():
    values = np.array([3, 1, 2])[:, None] + [-0.01, 0, 0.01] * 2
    ds = results(values, moves=[30, 10, 20], replicate=range(6), measure=["mine"])
    assert said(sections(ds)["trends"]) == (
        "In these results, as moves grows from 10 to 30, the mean rises for mine (1 to 3)."
    )


def test_a_trend_that_is_reversed_at_another_setting_says_so():
    means = np.array([[[1, 1], [2, 2], [3, 3]], [[3, 1], [2, 2], [1, 3]]])
    coords = {"method": ["x", "y"], "moves": [1, 2, 3], "replicate": range(6)}
    ds = results(means[:, :, None] + 0.01 * noise(6, 1), **coords, measure=["turns", "stays"])
    assert said(sections(ds)["trends"]).endswith(
        " The direction is reversed for turns at method = y."
    )


def test_one_replicate_is_quoted_and_not_judged():
    ds = results([0.25, 0.75], moves=[1, 2], replicate=[0], measure=["mine"])
    assert "too few replicates to test for mine (0.25 at moves = 1," in said(sections(ds)["trends"])


def test_a_dimension_is_followed_where_it_has_an_effect():
    ds = run(n_elements=[200], n_clusters=[5], model=["balanced", "zipf"], skew=[0, 1, 2])
    assert "model = zipf), as skew grows" in said(sections(ds)["trends"])


def test_the_papers_claims_lead_only_the_papers_study(paper):
    first = next(iter(sections(paper).values()))
    assert first.key == "claims" and "7 hold and 3 do not hold at N = 10,000" in said(first)
    paper = paper.isel(n_clusters=[0, 1])
    assert list(sections(paper.sel(experiment=["random"]))).index("claims") > 0
    assert "claims" not in sections(paper.sel(measure=["ri", "ari"]))
    paper.attrs["fixed_parameters"] = {"model": "zipf"}
    assert "claims" not in sections(paper)


def test_selection_bias_comes_first_with_its_fair_share():
    ds = run(replicates=40, n_elements=[100], n_clusters=[4], n_clusters_b=[2, 3, 10, 30])
    found = sections(ds)
    assert next(iter(found)) == "selection" and "claims" not in found
    assert "each in 25% of replicates" in said(found["selection"])
    assert "Rand index (100% of wins) favours k′ = 30" in said(found["selection"])
    assert "No favourite is clear" in said(sections(ds.isel(replicate=[0, 1]))["selection"])
    winners = ds["value"].sel(measure="ari").squeeze().argmax("n_clusters_b").values
    rows = table(found["selection"])
    assert rows["Adjusted Rand index"] == [percent(np.mean(winners == i)) for i in range(4)]
    assert rows["a fair share"] == ["25%"] * 4


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        ((1, 1), "on the measure at 1 of 1 grid point. There, “x” wins by down, but “y” wins"),
        ((1, -1), "is the same for all measures that name a clear winner: “y” wins 1 of the 1"),
        ((0, 0), "is not clear"),
    ],
)
def test_the_winner_on_shared_data(gaps, expected):
    # The shared noise is far larger than the gaps, so that only pairing can show them.
    values = 100 * noise(1, 30, 2) + 0.1 * noise(2, 30, 2) + np.array([[[0, 0]], [gaps]])
    record = {"parameters": ["method"], "paired": ["method"], "roles": []}
    attrs = {"experiments": {"mine": record}, "measures": MEASURES}
    coords = {"experiment": ["mine"], "method": ["x", "y"], "replicate": range(30)}
    found = sections(results(values, attrs, **coords, measure=list(MEASURES)))
    assert next(iter(found)) == "paired" and expected in said(found["paired"])


def test_two_experiments_are_rivals_only_where_measures_dispute_the_winner():
    coords = {"experiment": ["merge", "shuffle"], "fraction": [0.1, 0.2, 0.3, 0.4]}
    gaps = np.array([[-1, 1], [1, 1], [1, 1], [1, -1]])[:, None]
    values = np.stack([gaps + 0.1 * noise(4, 9, 2), np.zeros((4, 9, 2))])
    ds = results(
        values, {"measures": MEASURES}, **coords, replicate=range(9), measure=list(MEASURES)
    )
    assert sections(ds)["paired"].findings == [
        "In these results, the experiment that scores best depends on the measure at 2 of 4 grid "
        "points. At fraction = 0.2, “merge” wins by up, but “shuffle” wins by down.",
        "By up, the lead passes from “shuffle” at fraction = 0.1 to “merge” at fraction = 0.2.",
        "By down, the lead passes from “shuffle” at fraction = 0.3 to “merge” at fraction = 0.4.",
    ]
    assert "paired" not in sections(ds.sel(fraction=[0.1, 0.4]))


def test_power_laws_are_named_and_bends_are_not():
    sizes = 10 ** np.arange(1, 6)
    law, bend = sizes**-0.5, np.exp(-sizes / 1e4)
    values = np.stack([law, bend], -1)[:, None] * (1 + 0.01 * noise(1, 30, 1))
    found = sections(
        results(values, n_elements=sizes, replicate=range(30), measure=["law", "bend"])
    )
    assert "mean goes as N to a power of about −0.5 for law." in said(found["scaling"])
    assert table(found["scaling"])["bend"] == ["no power law"] * 2


def test_agreement_turns_distances_round():
    x = noise(30)
    coords = {"replicate": range(30), "measure": list(MEASURES)}
    alike, opposed = (results(np.c_[x, y], {"measures": MEASURES}, **coords) for y in (-x, x))
    assert "give the same order" in said(sections(alike)["agreement"])
    assert "τ = −1.00" in said(sections(opposed)["agreement"])


def test_the_least_normal_scores_are_named():
    x = noise(10_000)
    found = sections(results(np.c_[x, x**2], replicate=range(10_000), measure=["bell", "square"]))
    assert next(iter(found)) == "shape"
    assert "normal in 1 of the 2" in said(found["shape"]) and "is square" in said(found["shape"])


def test_the_page_says_where_the_scores_are_normal():
    x = noise(10_000)
    ds = results(np.r_[x**2, x], moves=[1, 2], replicate=range(10_000), measure=["mine"])
    assert "from 0 of 1 at moves = 1 to 1 of 1 at moves = 2" in said(sections(ds)["shape"])


def test_the_page_states_the_fixed_settings_and_a_sweep_that_repeats_the_run():
    grid = {"n_elements": [40], "n_clusters": [2, 3], "fraction": 0.25}
    title = 'A title with [\n    "a list",\n    "inside",\n]'
    sweep = ps.Sweep(title=title, experiments="shuffle", measures="ri", replicates=3, grid=grid)
    ds = run_here(sweep)
    markup = page.render(material_of(ds))
    assert "Here fraction = 0.25." in visible_text(markup)
    shown = html.unescape(re.search("<pre>(.*?)</pre>", markup, re.DOTALL)[1])
    assert "n_clusters = [2, 3]" in shown
    assert tomllib.loads(shown) == tomllib.loads(ds.attrs["runs"][0]["sweep"])


def test_chance_and_theory_along_a_rule_for_k():
    found = sections(run(n_elements=[400, 800, 1600], cluster_size=[10]))
    assert "0 at every grid point for Adjusted Rand index, but reaches 0.98" in said(
        found["chance"]
    )
    assert "of 6 cases" in said(found["theory"])
    assert "(N/k = 10), as N grows from 400 to 1,600" in said(found["trends"])


def test_a_missed_precision_is_named():
    target = {"min": 16, "max": 32, "sem": 1e-3}
    with pytest.warns(match="precision unmet"):
        ds = run(measures=["ari"], replicates=target, n_elements=[20, 5000], n_clusters=[3])
    section = sections(ds)["precision"]
    assert "1 of 2 means" in said(section) and ds.attrs["precision"]["unmet_count"] == 1
    assert "N = 20" in table(section)["Adjusted Rand index"][0]


def test_past_the_limit_the_page_summarises_and_says_so(monkeypatch):
    ds = results(noise(100, 3, 2), moves=range(100), replicate=range(3), measure=["a", "b"])
    assert "summarise" not in visible_text(page.render(material_of(ds)))
    monkeypatch.setattr(page, "MOST_ROWS", 50)
    assert "It holds 50 of the 200 rows" in visible_text(page.render(material_of(ds)))


@pytest.mark.parametrize(
    "cut",
    [
        lambda ds: ds.isel(experiment=0, n_elements=0, n_clusters=0, measure=0, replicate=0),
        lambda ds: ds.isel(experiment=0, n_elements=0, measure=0, drop=True),
        lambda ds: ds.isel(n_clusters=slice(0)),
        lambda ds: ds.drop_attrs().drop_vars(["status", "n_clusters"]),
        lambda ds: ds.partsim.difference("duplication", "random"),
        lambda ds: ds.assign(value=ds["value"].where(ds["n_clusters"] > 30, np.inf)),
    ],
)
def test_any_slice_has_a_page(paper, cut):
    text = visible_text(page.render(material_of(cut(paper))))
    assert "What this sweep found" in text and " nan" not in text


@settings(max_examples=int(os.environ.get("PARTSIM_PAGE_EXAMPLES", 5)))
@given(
    st.tuples(st.integers(1, 2), st.integers(1, 4), st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from([1, 2, 25, 200]),
    st.sampled_from([0, 0.3, 0.9]),
    st.randoms(use_true_random=False),
)
def test_results_full_of_holes_have_their_sections(shape, replicates, holes, random):
    """Whole rows are pending, failed, constant or infinite, as in a merged or broken-off store."""
    *sizes, measures = shape
    rng = np.random.default_rng(random.getrandbits(32))
    rows = (*sizes, 2, 1, measures)
    spread = rng.choice([0, 1e-17, 0.1], rows)
    values = rng.choice([0, 0.5, 1, np.inf, np.nan], rows, p=[0.3, 0.3, 0.3, 0.05, 0.05])
    coords = {
        "experiment": ["random", "mine"][: sizes[0]],
        "n_elements": [10, 100, 1000, 10000][: sizes[1]],
        "n_clusters_b": [2, 3, 4][: sizes[2]],
        "method": ["x", "y"],
        "replicate": range(replicates),
        "measure": ["ari", "vi", "unknown"][:measures],
    }
    mine = {"parameters": list(coords), "paired": ["method"], "roles": []}
    attrs = {"experiments": {"mine": mine}, "precision": {"sem": 0.01, "max": replicates}}
    ds = results(values + spread * rng.normal(size=(replicates, 1)), attrs, **coords)
    status = np.where(rng.random(rows) < holes, rng.choice([0, 2, 3], rows), 1)
    ds["status"].values[:] = status
    found = sections(ds)
    assert bool(found) == bool(((ds["status"] == 1) & ds["value"].notnull()).any())
    assert not re.search(r"\bnan\b| \.|\(\)", " ".join(map(said, found.values())))


def test_phrases():
    assert [listed("abcdefg"[:n]) for n in (1, 2, 7)] == [
        "a",
        "a and b",
        "a, b, c, d, e and 2 more",
    ]
    assert [percent(x) for x in (1, 0.99999, 0.125)] == ["100%", "over 99.9%", "12.5%"]
    assert [score(x) for x in (0.82, 0.999361, 1)] == ["0.82", "0.99936", "1"]
