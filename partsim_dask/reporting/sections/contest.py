"""Which value of a paired dimension, such as which algorithm, scores best on the same data."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xarray as xr

from partsim_dask.analysis.explorer.sources import Source
from partsim_dask.analysis.explorer.views import View
from partsim_dask.analysis.stats import derived, wording
from partsim_dask.analysis.stats.pairing import declared_pairs, is_paired
from partsim_dask.analysis.stats.results import is_numeric, labels
from partsim_dask.analysis.stats.summary import summarise
from partsim_dask.analysis.stats.traits import traits
from partsim_dask.reporting.sections.material import (
    CERTAINTY,
    ExperimentShare,
    Material,
    margin_of,
    point_at,
    select,
    shares_of,
)
from partsim_dask.reporting.sections.phrases import listed, measure_labels
from partsim_dask.reporting.sections.section import Chart, Rank, Section, TextTable
from partsim_dask.text import counted

# Every two rivals are compared. A dimension with more values is a curve, and is shown as one.
_MOST_RIVALS = 8
_MOST_CONTESTS = 3
_MOST_TURNS = 8
_NO_WINNER = -1


@dataclass(frozen=True)
class Contest:
    """The rivals are the values of `dim` in `results`. `where` says which results those are."""

    results: xr.Dataset
    dim: str
    where: str

    @cached_property
    def rivals(self) -> list[str]:
        return [wording.label(value) for value in labels(self.results, self.dim)]

    @cached_property
    def differences(self) -> dict[tuple[int, int], xr.Dataset]:
        """The statistics of one rival minus another, by their positions."""
        values = labels(self.results, self.dim)
        return {
            (i, j): summarise(
                derived.difference(self.results, values[i], values[j], self.dim), lazy=False
            )
            for i, j in itertools.combinations(range(len(values)), 2)
        }

    @cached_property
    def grid(self) -> ExperimentShare | None:
        """The grid points at which the rivals meet, or None if they never do."""
        total = sum(stats["count"].variable for stats in self.differences.values())
        return next(iter(shares_of(self.differences[0, 1].assign(count=total))), None)

    @cached_property
    def winners(self) -> xr.DataArray:
        """For each grid point and measure, the position of the rival that beats all the others."""
        assert self.grid is not None
        counts, ds = self.grid.stats["count"], self.results
        signs = [-1 if traits(ds, m).direction == "distance" else 1 for m in labels(ds, "measure")]
        beaten = np.zeros((len(self.rivals), *counts.shape), int)
        for (i, j), whole in self.differences.items():
            stats = select(whole, self.grid.at).squeeze(
                [dim for dim in whole.dims if dim not in {*counts.dims, *self.grid.at}]
            )
            lead, margin = stats["mean"].values * signs, margin_of(stats).values
            beaten[i] += lead > margin
            beaten[j] += -lead > margin
        best = np.where(
            beaten.max(axis=0) == len(self.rivals) - 1, beaten.argmax(axis=0), _NO_WINNER
        )
        return counts.copy(data=best).where(counts > 0)

    @property
    def by_point(self) -> np.ndarray:
        return self.winners.values.reshape(-1, self.winners.sizes["measure"])

    @property
    def disputed(self) -> list[int]:
        """The grid points at which two measures name different winners."""
        return [i for i, row in enumerate(self.by_point) if len(set(row[row >= 0])) > 1]


def section(material: Material) -> Section | None:
    findings: list[str] = []
    content: list[str | TextTable | Chart] = []
    sources: list[Source] = []
    for contest in itertools.islice(_contests(material), _MOST_CONTESTS):
        findings += [_verdict(contest), *itertools.islice(_turns(contest), _MOST_TURNS)]
        pair = " − ".join(contest.rivals[:2])
        source = Source(f"paired-{len(sources) + 1}", f"Paired: {pair}", contest.differences[0, 1])
        sources.append(source)
        content += [*_charts(source, pair), _table(contest)]
    if not findings:
        return None
    method = (
        "The rivals see the same data in each replicate, so their scores are subtracted replicate "
        "by replicate. One wins at a grid point if it beats each of the others by a mean "
        f"difference whose {CERTAINTY:.1%} interval does not hold 0."
    )
    heading = "Which does best on the same data"
    return Section("paired", heading, Rank.QUESTION, findings, method, content, sources)


def _contests(material: Material) -> Iterator[Contest]:
    ds = material.results
    ds = ds.isel(measure=[traits(ds, name).known for name in labels(ds, "measure")])
    if not ds.sizes["measure"]:
        return
    for share in material.shares:
        own = select(ds, share.at)
        for dim in declared_pairs(own):
            contest = Contest(own, dim, share.where({}))
            if dim in share.dims and own.sizes[dim] <= _MOST_RIVALS and contest.grid:
                yield contest
    # Two experiments on one reference are two candidates. Most such pairs are no contest, as
    # chance against a slight change is not, so it counts as one only if the measures dispute it.
    if ds.sizes.get("experiment") == 2 and is_paired(ds, "experiment"):
        contest = Contest(ds, "experiment", "these results")
        if contest.grid and contest.disputed:
            yield contest


def _verdict(contest: Contest) -> str:
    by_point, rivals, measures = contest.by_point, contest.rivals, measure_labels(contest.results)
    points = counted(int((~np.isnan(by_point)).any(axis=1).sum()), "grid point")
    subject = f"In {contest.where}, the {wording.symbol(contest.dim)} that scores best"
    if not (by_point >= 0).any():
        return f"{subject} is not clear: none of {listed(rivals)} beats the rest by any measure."
    if not (disputed := contest.disputed):
        won = [(name, int((by_point == i).any(axis=1).sum())) for i, name in enumerate(rivals)]
        tally = listed(f"“{name}” wins {count}" for name, count in won if count)
        if not measures[1:]:
            return f"In {contest.where}, by {measures[0]}, {tally} of the {points}."
        same = "is the same for all measures that name a clear winner"
        return f"{subject} {same}: {tally} of the {points}."

    def votes(point: int) -> tuple[int, int]:
        *_, second, first = sorted((by_point[point] == i).sum() for i in range(len(rivals)))
        return second, first

    # The example is the grid point at which most measures back the runner-up, and then the leader.
    shown = max(disputed, key=votes)
    setting = wording.setting(point_at(contest.winners.isel(measure=0), shown))
    camps = [
        f"“{name}” wins by {listed(itertools.compress(measures, by_point[shown] == i))}"
        for i, name in enumerate(rivals)
        if (by_point[shown] == i).any()
    ]
    return (
        f"{subject} depends on the measure at {len(disputed)} of {points}. "
        f"{f'At {setting}' if setting else 'There'}, {', but '.join(camps)}."
    )


def _turns(contest: Contest) -> Iterator[str]:
    """A sentence for each line along the longest numeric dimension on which the lead changes."""
    assert contest.grid is not None
    if not contest.grid.dims or not is_numeric(contest.results, x := contest.grid.dims[0]):
        return
    winners = contest.winners.transpose(..., x).sortby(x)
    places, measures = list(map(wording.label, labels(winners, x))), measure_labels(contest.results)
    lines: dict[tuple[str, str], list[str]] = {}
    for i, line in enumerate(winners.values.reshape(-1, len(places))):
        runs = [list(run) for _, run in itertools.groupby(np.flatnonzero(line >= 0), line.item)]
        if len(runs) == 2:
            first, second = (contest.rivals[int(line[run[0]])] for run in runs)
            turn = (
                f"the lead passes from “{first}” at {wording.symbol(x)} = {places[runs[0][-1]]} "
                f"to “{second}” at {wording.symbol(x)} = {places[runs[1][0]]}"
            )
            point = point_at(winners.isel({x: 0}), i)
            del point["measure"]
            lines.setdefault((wording.setting(point), turn), []).append(measures[i % len(measures)])
    for (setting, turn), names in lines.items():
        by = f"by {listed(names, 3)}" if measures[1:] else ""
        sentence = ", ".join(filter(None, [f"at {setting}" if setting else "", by, turn]))
        yield f"{sentence[0].upper()}{sentence[1:]}."


def _charts(source: Source, pair: str) -> Iterator[Chart]:
    caption = "Above 0 the first scores higher: better for a similarity, worse for a distance."
    for share in shares_of(source.stats):
        measures = labels(share.stats, "measure")
        view = View(measures, "measure", share.at)
        view = share.view(measures[:9], share.dims[0]) if share.dims else view
        view = replace(view, source=source.key, yscale="linear")
        yield Chart(f"The paired difference {pair}", caption, view)


def _table(contest: Contest) -> TextTable:
    outcomes = [*range(len(contest.rivals)), _NO_WINNER]
    rows = [
        [name, *(f"{(row == outcome).sum():,}" for outcome in outcomes)]
        for name, row in zip(measure_labels(contest.results), contest.by_point.T, strict=True)
    ]
    caption = f"The grid points that each {wording.symbol(contest.dim)} wins in {contest.where}"
    return TextTable(caption, ["measure", *contest.rivals, "no clear winner"], rows)
