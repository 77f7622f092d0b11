"""The paper's claims and figures, for results that repeat or contain the paper's study."""

from collections.abc import Iterator
from dataclasses import replace

from partsim_dask.analysis.explorer.sources import Source
from partsim_dask.analysis.explorer.views import View
from partsim_dask.analysis.stats import derived, wording
from partsim_dask.analysis.stats.results import labels
from partsim_dask.analysis.stats.summary import summarise
from partsim_dask.reporting.paper.claims import Claim
from partsim_dask.reporting.paper.evidence import (
    CONFIDENCE,
    FEWEST_REPLICATES,
    RESAMPLES,
    Verdict,
)
from partsim_dask.reporting.paper.study import EXPERIMENTS, Study
from partsim_dask.reporting.sections.material import Material
from partsim_dask.reporting.sections.phrases import at, listed
from partsim_dask.reporting.sections.section import Chart, Rank, Section
from partsim_dask.scoring import PAPER_MEASURES
from partsim_dask.text import counted

KEY = "claims"


def applies(material: Material) -> bool:
    """Whether the results draw the paper's kind of partitions, and settle some claim."""
    study = material.study
    if study is None or not study.draws_alike or material.stats.sizes.get("n_clusters", 0) < 2:
        return False
    settled = any(f.verdict != Verdict.OPEN for claim in material.claims for f in claim.findings)
    every_measure = set(PAPER_MEASURES) <= set(labels(study.results, "measure"))
    return settled and every_measure and "n_clusters_b" not in material.stats.dims


def leads(material: Material) -> bool:
    """Whether the results are the paper's study and little else."""
    stats = material.stats
    varied = {dim for dim, size in stats["count"].sizes.items() if size > 1}
    same_experiments = set(labels(stats, "experiment")) == set(EXPERIMENTS)
    return (
        applies(material) and same_experiments and varied == {"experiment", "n_clusters", "measure"}
    )


def section(material: Material) -> Section | None:
    study = material.study
    if study is None or not applies(material):
        return None
    method = (
        "Alfalah, Ouarbya and Howroyd make these claims in “Empirical Study of Partitions "
        "Similarity Measures”. Each verdict is computed from these results"
        f"{f' at {wording.setting(study.setting)}' if study.setting else ''}. "
        f"Brackets hold {CONFIDENCE:.0%} intervals, from {RESAMPLES:,} paired resamples of the "
        "replicates (for a share, Clopper and Pearson's). A comparison holds if its interval "
        "clears the mark at every cluster count, does not hold if it is on the wrong side at "
        "any, and otherwise cannot be judged. Cluster counts from 2 to N / 2 with at least "
        f"{FEWEST_REPLICATES} replicates count."
    )
    findings = _findings(study, list(material.claims), leads(material))
    if not leads(material):
        return Section(KEY, "The paper's claims", Rank.ASIDE, findings, method)
    sources = list(_sources(study))
    charts = list(_charts(study, {source.key for source in sources}))
    return Section(KEY, "The paper's claims", Rank.QUESTION, findings, method, charts, sources)


def _findings(study: Study, claims: list[Claim], in_full: bool) -> list[str]:
    having = {verdict: [c for c in claims if c.verdict == verdict] for verdict in Verdict}
    verbs = {Verdict.HOLDS: "hold", Verdict.FAILS: "do not hold", Verdict.OPEN: str(Verdict.OPEN)}
    tally = [
        f"{len(group)} {verbs[verdict] if group[1:] else verdict}"
        for verdict, group in having.items()
        if group
    ]
    where = f" at {at('n_elements', n)}" if (n := study.setting.get("n_elements")) else ""
    found = [
        f"Of the {counted(len(claims), 'claim')} that Alfalah, Ouarbya and Howroyd make about RI, "
        f"ARI, VI and NVI, {listed(tally)}{where}, each by the "
        "fairest statistic tried."
    ]
    if study.departures:
        found[0] += f" The setting is not quite theirs: {'; '.join(study.departures)}."
    for claim in having[Verdict.FAILS] if in_full else ():
        own = claim.findings[0].verdict
        aside = f" by a fairer statistic. By the paper's own, it {own}" * (own != Verdict.FAILS)
        found.append(f"“{claim.text.removesuffix('.')}” does not hold{aside}.")
    return found


def _sources(study: Study) -> Iterator[Source]:
    ds = study.results.sel(measure=list(PAPER_MEASURES))
    yield Source("distances", "Scores as distances", summarise(derived.distances(ds), lazy=False))
    if {"random", "duplication"} <= set(labels(ds, "experiment")):
        both = summarise(ds.sel(experiment=["random", "duplication"]), lazy=False)
        yield Source("doubled", "Before and after duplication", both)
        change = summarise(derived.difference(ds, "duplication", "random"), lazy=False)
        yield Source("doubling", "Paired: duplication − random", change)


def _charts(study: Study, sources: set[str]) -> Iterator[Chart]:
    """The views of the figure files, under the same names."""
    held = labels(study.results, "experiment")
    subjects = {"random": "two random partitions", "perturbation": "a partition after one move"}
    for first, (experiment, subject) in zip((1, 3), subjects.items(), strict=True):
        if experiment not in held:
            continue
        means = View(PAPER_MEASURES, "n_clusters", {"experiment": experiment}, apart=True)
        spreads, second = replace(means, statistic="cv"), first + 1
        yield _figure(first, f"The mean for {subject}.", replace(means, interval="std"))
        yield _figure(second, f"SD / mean for {subject}.", spreads)
        fairer = replace(spreads, source="distances", apart=False)
        yield _figure(second, "SD / mean with every measure as a distance.", fairer, "distances")
    if "doubling" in sources:
        both = View(PAPER_MEASURES, "n_clusters", statistic="cv", source="doubled", apart=True)
        yield _figure(5, "SD / mean of random pairs, before and after duplication.", both)
        change = View(PAPER_MEASURES, "n_clusters", source="doubling", apart=True, interval="std")
        yield _figure(5, "What duplication adds to each pair's own value.", change, "paired")


def _figure(number: int, caption: str, view: View, variant: str = "") -> Chart:
    if variant:
        return Chart(
            f"Figure {number}, made fairer", caption, view, key=f"figure-{number}-{variant}"
        )
    return Chart(f"Figure {number}", caption, view, key=f"figure-{number}")
