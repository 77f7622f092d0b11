"""How each measure's mean moves along each dimension of each experiment."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from partsim_dask.analysis.explorer.views import View, by_interest
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.parameters import ignores, setting
from partsim_dask.analysis.stats.results import is_numeric, labels
from partsim_dask.reporting.sections import paper
from partsim_dask.reporting.sections.material import (
    CERTAINTY,
    ExperimentShare,
    Material,
    about_zero,
    margin_of,
    point_at,
    select,
    varied_choice,
)
from partsim_dask.reporting.sections.phrases import at, listed, measure_labels, numbers_apart, score
from partsim_dask.reporting.sections.section import Chart, Rank, Section, TextTable

FLAT = "shows no clear change"
UNORDERED = "varies"
UNTESTED = "has too few replicates to test"
# What says least comes last in a sentence.
_LAST = {UNORDERED: 1, FLAT: 2}
_MOST_EXPERIMENTS = 8
_FEW_MEASURES = 5


class Room(NamedTuple):
    """How many measures a chart may show, and a sentence may quote for each course."""

    panels: int
    quotes: int


# For the only experiment, for each of several, and for any dimension after the first.
_FULL, _BRIEF, _ASIDE = Room(6, 3), Room(4, 2), Room(0, 3)


@dataclass(frozen=True)
class Course:
    """What one measure's mean does along a dimension."""

    position: int
    label: str
    verb: str
    # The means at the two ends, and at the turn if there is one, each with where it is.
    stops: list[tuple[str, str]]

    @property
    def quoted(self) -> str:
        """Such as "VI (6.6, then 11.6 at k = 100, then 3.8)"."""
        (first, start), *middle, (last, end) = self.stops
        if self.verb == FLAT:
            return self.label
        if self.verb in (UNORDERED, UNTESTED):
            return f"{self.label} ({first} at {start}, {last} at {end})"
        turns = [f"{value} at {where}" for value, where in middle]
        return f"{self.label} ({(', then ' if turns else ' to ').join([first, *turns, last])})"


def section(material: Material) -> Section:
    findings: list[str] = []
    content: list[str | TextTable | Chart] = []
    shares = material.shares[:_MOST_EXPERIMENTS]
    for share in shares:
        if not share.dims:
            sentences, shown = _at_one_point(share)
        else:
            sentences, shown = _along(share, share.dims[0], _BRIEF if shares[1:] else _FULL)
            for dim in share.dims[1:]:
                said, tables = _along(share, dim, _ASIDE)
                # A sentence on many measures is harder to read than their table.
                shown += said[:1] if share.stats.sizes["measure"] <= _FEW_MEASURES else tables
        findings += sentences
        content += sentences
        # The paper's figures are these very charts.
        content += [
            item for item in shown if not (isinstance(item, Chart) and paper.leads(material))
        ]
    if rest := material.shares[_MOST_EXPERIMENTS:]:
        content.append(f"The explorer also has {listed(share.name for share in rest)}.")
    method = (
        "Each number is a mean over replicates. A rise or a fall is stated only where two "
        f"{CERTAINTY:.1%} intervals of the mean do not overlap, and “about 0” is a mean that "
        "cannot be told from 0. A sentence holds at the setting in its brackets."
    )
    return Section("trends", "How the scores change", Rank.OVERVIEW, findings, method, content)


def _at_one_point(share: ExperimentShare) -> tuple[list[str], list[str | TextTable | Chart]]:
    stats, where = share.stats, share.where({})
    means = zip(measure_labels(stats), stats["mean"].values, about_zero(stats).values, strict=True)
    quoted = [f"{'about 0' if zero else score(x)} for {name}" for name, x, zero in means]
    view = View(labels(stats, "measure"), "measure", share.at)
    chart = Chart("The measures side by side", f"The means in {where}.", view)
    return [f"In {where}, the mean is {listed(quoted)}."], [chart]


def _along(
    share: ExperimentShare, dim: str, room: Room
) -> tuple[list[str], list[str | TextTable | Chart]]:
    """The sentences on one dimension, and a table, after a chart if there is room."""
    held = share.held(dim)
    stats = select(share.stats, held).transpose(dim, "measure")
    numeric = is_numeric(stats, dim)
    stats = stats.isel({dim: np.argsort(labels(stats, dim))}) if numeric else stats
    by_verb = defaultdict(list)
    for course in (courses := _courses(stats, dim)):
        by_verb[course.verb].append(course)
    if not courses:
        return [], []
    filled = stats.isel({dim: np.isfinite(stats["mean"].values).any(axis=1)})
    first, *_, last = map(wording.label, labels(filled, dim))
    name = wording.symbol(dim)
    change = (
        f"as {name} grows from {first} to {last}" if numeric else f"between the values of {name}"
    )
    clauses = [
        f"{verb} for {listed((course.quoted for course in group), room.quotes)}"
        for verb, group in sorted(by_verb.items(), key=lambda item: _LAST.get(item[0], 0))
    ]
    sentences = [f"In {share.where(held)}, {change}, the mean {'. It '.join(clauses)}."]
    sentences[0] += _exceptions(share, dim, courses) if numeric else ""
    if numeric and (ended := [c.label for c in by_verb["falls"] if c.stops[-1][0] == "about 0"]):
        total = len(by_verb["falls"])
        if 3 < total > len(ended):
            sentences.append(
                f"Of the {total} measures that fall there, {len(ended)} "
                f"{'end' if ended[1:] else 'ends'} at about 0: {listed(ended, 8)}."
            )
    table = _table(courses, f"The means in {share.where(held)}, {change}")
    table = replace(table, folded=room != _FULL)
    if not room.panels:
        return sentences, [table]
    groups = [[course.position for course in group] for group in by_verb.values()]
    chosen = [labels(stats, "measure")[i] for i in varied_choice(groups, room.panels)]
    some = f"It shows {len(chosen)} of the {len(courses)} measures."
    caption = some if len(chosen) < len(courses) else ""
    view = share.view(chosen, dim)
    shown = select(share.stats, view.at)
    n, k = setting(shown, "n_elements"), setting(shown, "n_clusters")
    if n is not None and k is not None and (shown["count"].variable * (n == k)).any():
        caption += " Where k = N, each element is alone in its cluster, so a score may jump."
    title = f"{share.name}: the mean against {name}".removeprefix(": ")
    return sentences, [
        Chart(title, caption.strip(), view),
        table,
    ]


def _exceptions(share: ExperimentShare, dim: str, courses: list[Course]) -> str:
    """A sentence on the rises and falls that are reversed at another setting, if any are."""
    stats = share.stats.isel({dim: np.argsort(labels(share.stats, dim))[[0, -1]]})
    change, margin = stats["mean"].diff(dim).squeeze(dim, drop=True), margin_of(stats).sum(dim)
    found: dict[str, list[str]] = defaultdict(list)
    for course in courses:
        sign = {"rises": 1, "falls": -1}.get(course.verb, 0)
        against = (-sign * change - margin).isel(measure=course.position).fillna(0)
        if (against > 0).any():
            found[wording.setting(point_at(against, int(against.values.argmax())))] += [
                course.label
            ]
    places = [f"{listed(names, 2)} at {where}" for where, names in found.items()]
    others = ", among others" if places[2:] else ""
    return (
        f" The direction is reversed for {', and for '.join(places[:2])}{others}." if found else ""
    )


def _table(courses: list[Course], caption: str) -> TextTable:
    rows = [
        [c.label, *(f"{value} at {where}" for value, where in (c.stops[0], c.stops[-1])), c.verb]
        for c in courses
    ]
    return TextTable(caption, ["measure", "from", "to", "course"], rows)


def _courses(stats: xr.Dataset, dim: str) -> list[Course]:
    """The course of each measure that takes `dim` into account and has two finite means."""
    means, margins, zeros = (
        a.values.T for a in (stats["mean"], margin_of(stats), about_zero(stats))
    )
    ignoring = ignores(stats, dim).broadcast_like(stats["measure"]).values
    places, found = labels(stats, dim), []
    names = measure_labels(stats)
    for i in by_interest(stats):
        kept = np.flatnonzero(np.isfinite(means[i]))
        if len(kept) < 2 or ignoring[i]:
            continue
        verb, stops = course_of(means[i, kept], margins[i, kept], is_numeric(stats, dim))
        verb = UNTESTED if np.isinf(margins[i, kept]).all() else verb
        values = means[i, kept[stops]].tolist()
        texts = list(map(score, values)) if verb == FLAT else numbers_apart(*values)
        quoted = [
            ("about 0" if zeros[i, stop] else text, at(dim, places[stop]))
            for stop, text in zip(kept[stops], texts, strict=True)
        ]
        found.append(Course(i, names[i], verb, quoted))
    return found


def course_of(means: np.ndarray, margins: np.ndarray, ordered: bool) -> tuple[str, list[int]]:
    """A verb for what the means do, and the positions that are worth quoting."""
    low, high = means - margins, means + margins
    last, bottom, top = len(means) - 1, int(means.argmin()), int(means.argmax())
    if low.max() <= high.min():
        return FLAT, [0, last] if ordered else [bottom, top]
    clearest = sorted([int(high.argmin()), int(low.argmax())])
    if not ordered:
        return UNORDERED, clearest

    def rises(part: slice = slice(None)) -> bool:
        return bool((low[part] > np.minimum.accumulate(high[part])).any())

    def falls(part: slice = slice(None)) -> bool:
        return bool((high[part] < np.maximum.accumulate(low[part])).any())

    if not (rises() and falls()):
        ends_differ = low[last] > high[0] or high[last] < low[0]
        return (
            ("rises" if rises() else "falls", [0, last]) if ends_differ else (UNORDERED, clearest)
        )
    if not falls(slice(top + 1)) and not rises(slice(top, None)):
        return "rises and then falls", [0, top, last]
    if not rises(slice(bottom + 1)) and not falls(slice(bottom, None)):
        return "falls and then rises", [0, bottom, last]
    return UNORDERED, clearest
