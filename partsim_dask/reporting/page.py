"""The report's page: gathering what its template needs."""

import base64
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import xarray as xr

from partsim_dask.analysis.explorer import document, names
from partsim_dask.analysis.explorer.sources import MOST_ROWS, scores_source, thinned
from partsim_dask.analysis.explorer.views import first_view
from partsim_dask.analysis.plots.layout import measure_title
from partsim_dask.analysis.stats import wording
from partsim_dask.analysis.stats.parameters import fixed_for
from partsim_dask.analysis.stats.results import DONE, FAILED, NOT_APPLICABLE, PENDING, labels
from partsim_dask.analysis.stats.traits import TRAIT_COORDINATES, traits
from partsim_dask.reporting.figures import Plot
from partsim_dask.reporting.paper.claims import write_claims
from partsim_dask.reporting.sections import Material, Section, paper, sections_of
from partsim_dask.reporting.sections.phrases import listed
from partsim_dask.reporting.sections.section import Chart, Rank

# Differences and shares of wins are extras, so they get less of the page than the scores.
_MOST_DERIVED_ROWS = MOST_ROWS // 8
_MOST_LABELS = 30
_MOST_FAILURES = 20
_MOST_OPENING = 5
_MOST_SPELLED_OUT = 5
_PARTS = ("measures", "experiments", "models")


def render(material: Material, plots: Sequence[Plot] = ()) -> str:
    """The whole page. It names the figure files of `plots`, but does not depend on them."""
    ds, stats = material.results, material.stats
    sections = sections_of(material)
    charts = [item for section in sections for item in section.content if isinstance(item, Chart)]
    view = first_view(stats)
    views = [view, *(chart.view for chart in charts if chart.view)]
    sources = [thinned(scores_source(stats), MOST_ROWS, views)]
    sources += [thinned(s, _MOST_DERIVED_ROWS, views) for part in sections for s in part.sources]
    measures = {name: measure_title(ds, name) for name in labels(ds, "measure")}
    runs = ds.attrs.get("runs") or []
    return document.render(
        "report.html",
        sources,
        view,
        package=__package__,
        title=ds.attrs.get("title") or _default_title(ds),
        spelled_out=listed(measures.values()) if len(measures) <= _MOST_SPELLED_OUT else "",
        dims=ds.dims,
        sections=sections,
        opening=_opening(sections),
        leading=_leading(sections),
        chart_titles={chart.key: chart.title for chart in charts},
        claims_key=paper.KEY,
        claims=material.claims,
        claims_address=_claims_address(material),
        measures=[
            (title, _meaning(ds, name), _reading(ds, name)) for name, title in measures.items()
        ],
        experiments=_summaries(ds, "experiments", "experiment"),
        models=_summaries(ds, "models", "model", "model_b"),
        grid=_grid(ds),
        progress=_progress(ds),
        failures=[_failure(record) for record in (ds.attrs.get("failures") or [])[:_MOST_FAILURES]],
        attrs=ds.attrs,
        reference=wording.setting(ds.attrs.get("reference") or {}),
        plots=plots,
        runs=runs,
        sweeps=list(dict.fromkeys(_compact(run["sweep"]) for run in runs if run.get("sweep"))),
        versions={kind: _versions(ds.attrs[kind]) for kind in _PARTS if ds.attrs.get(kind)},
    )


def _default_title(ds: xr.Dataset) -> str:
    experiments = listed(map(str, labels(ds, "experiment")))
    return f"Measures of similarity between partitions{f': {experiments}' if experiments else ''}"


def _opening(sections: Sequence[Section]) -> dict[str, Sequence[str]]:
    """The findings that open the page: the leading sections', and the first of each main one."""
    leading = _leading(sections)
    main = {s.key: s.findings[:1] for s in sections if s.rank == Rank.MAIN}
    return main | {section.key: section.findings[:_MOST_OPENING] for section in sections[:leading]}


def _leading(sections: Sequence[Section]) -> int:
    """How many sections come before the explorer: those that answer the question, or the first."""
    return max(1, sum(section.rank == Rank.QUESTION for section in sections))


def _claims_address(material: Material) -> str:
    """The file claims.csv as an address, so that a page that is mailed alone still has it."""
    write_claims(file := io.StringIO(), material.claims)
    return f"data:text/csv;base64,{base64.b64encode(file.getvalue().encode()).decode()}"


def _meaning(ds: xr.Dataset, name: str) -> str:
    """A measure's summary, without the label that a built-in one begins with."""
    text = names.summary_of(ds, "measures", name).removeprefix(f"{traits(ds, name).label}: ")
    return text[:1].upper() + text[1:]


def _reading(ds: xr.Dataset, name: str) -> str:
    """How to read a measure's scores."""
    measure = traits(ds, name)
    way = "Lower" if measure.direction == "distance" else "Higher"
    sentences = [
        f"{way} means more alike." if measure.known else "",
        "" if measure.best is None else f"Identical partitions score {measure.best:g}.",
        f"It is in {measure.unit}." if measure.unit else "",
    ]
    return "" if measure.derived == "difference" else " ".join(filter(None, sentences))


def _summaries(ds: xr.Dataset, kind: str, *dims: str) -> dict[str, str]:
    fixed = ds.attrs.get("fixed_parameters", {})
    used = [name for dim in dims for name in labels(ds, dim) or [fixed.get(dim)] if name]
    found = {}
    for name in used:
        held = wording.setting(fixed_for(ds, kind, name))
        found[name] = names.summary_of(ds, kind, name) + (f" Here {held}." if held else "")
    return found


def _owners(ds: xr.Dataset, parameter: str) -> str:
    """A sentence on the parts whose descriptions say what a parameter means."""
    for kind in ("models", "measures", "experiments"):
        records = ds.attrs.get(kind, {})
        if found := [name for name, r in records.items() if parameter in r.get("parameters", ())]:
            return f"A parameter of the {kind if found[1:] else kind[:-1]} {listed(found)}."
    return ""


def _grid(ds: xr.Dataset) -> list[tuple[str, str, str]]:
    """Each setting of the sweep: its name, what it means, and its values."""
    found: dict[str, list[Any]] = {
        name: labels(ds, name)
        for name in map(str, [*ds["value"].dims, *ds.coords])
        if name not in ("experiment", "measure", "replicate", *TRAIT_COORDINATES)
        and (name in ds.dims or not ds[name].dims)
    }
    for name, value in ds.attrs.get("fixed_parameters", {}).items():
        found.setdefault(name, [value])
    rows = []
    for name, values in found.items():
        texts = [wording.label(value) for value in values]
        if len(texts) > _MOST_LABELS:
            texts = [*texts[:3], "…", f"{texts[-1]} ({len(texts):,} values)"]
        symbol = wording.symbol(name)
        term = name if symbol == name else f"{symbol} ({name})"
        rows.append((term, names.DIMENSIONS.get(name) or _owners(ds, name), "; ".join(texts)))
    meaning = "The pairs of partitions drawn at each grid point, or combination of the above."
    return [
        *rows,
        (
            "replicates",
            meaning,
            f"{'up to ' if ds.attrs.get('precision') else ''}{ds.sizes['replicate']:,}",
        ),
    ]


def _compact(sweep: str) -> str:
    """A stored sweep with each list on one line, where the store has a line for each item."""
    return re.sub(r"(?<=\[)\n +|,\n(?=\])", "", re.sub(r",\n +", ", ", sweep))


def _versions(records: dict[str, Any]) -> str:
    """Such as "ri, ari (version 1); rmi (version 2)"."""
    groups = defaultdict(list)
    for name, record in records.items():
        groups[f" (version {record['version']})" if "version" in record else ""].append(name)
    return "; ".join(", ".join(group) + version for version, group in groups.items())


def _progress(ds: xr.Dataset) -> dict[str, int]:
    states = {"done": DONE, "pending": PENDING, "failed": FAILED, "not applicable": NOT_APPLICABLE}
    totals = xr.Dataset({name: (ds["status"] == code).sum() for name, code in states.items()})
    return {str(name): int(total) for name, total in totals.compute().items()}


def _failure(record: dict[str, Any]) -> tuple[str, str]:
    where = wording.setting(record.get("where", {}))
    return f"{record['measure']} in {record['experiment']} ({where})", record["message"]
