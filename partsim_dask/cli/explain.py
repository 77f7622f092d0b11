"""The options and the printing of `partsim compare --explain`."""

import argparse
from typing import TYPE_CHECKING, Any

from partsim_dask.cli.output import (
    READABLE_FORMATS,
    add_worst_option,
    print_note,
    print_rows,
    say,
)
from partsim_dask.errors import InputError

if TYPE_CHECKING:
    from partsim_dask.comparing.explanation import Explanation
    from partsim_dask.labels.encoding import Lineup


def add_explain_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("why two clusterings differ")
    group.add_argument(
        "--explain",
        action="store_true",
        help="say what became of each reference cluster; as CSV, this replaces the scores",
    )
    group.add_argument(
        "--picture", metavar="FILE", help="explain, and draw the overlaps as .png, .pdf or .svg"
    )
    add_worst_option(group, "clusters")


def explain_if_asked(arguments: argparse.Namespace, lineup: "Lineup") -> "Explanation | None":
    """The explanation that the options ask for. Its picture is written here too."""
    if not (arguments.explain or arguments.picture):
        return None
    from partsim_dask.comparing.explaining import explain_lineup

    if len(lineup.clusterings) != 2 or lineup.groups is not None or arguments.all_pairs:
        raise InputError(
            "--explain works on one pair; name two files or columns, without --all-pairs or --by"
        )
    explanation = explain_lineup(lineup, 0, 1)
    if arguments.picture:
        from partsim_dask.analysis.plots.pairwise import check_picture_name
        from partsim_dask.comparing.explanation import save_picture
        from partsim_dask.comparing.picture import MAX_WORST

        check_picture_name(arguments.picture)
        save_picture(explanation, arguments.picture, min(arguments.worst or 15, MAX_WORST))
        say(f"Wrote {arguments.picture}")
    return explanation


def explanation_record(explanation: "Explanation", arguments: argparse.Namespace) -> dict[str, Any]:
    """The explanation for JSON."""
    columns, rows = _rows(explanation, arguments.worst)
    clusters = [dict(zip(columns, row, strict=True)) for row in rows]
    return {"summary": explanation.summary, "vi": explanation.vi, "clusters": clusters}


def print_explanation(explanation: "Explanation", arguments: argparse.Namespace) -> None:
    """People get the worst clusters, and programs get all, unless --worst says otherwise."""
    form, count = arguments.format, len(explanation.clusters)
    shown = arguments.worst or (15 if form in READABLE_FORMATS else count)
    columns, rows = _rows(explanation, shown)
    if form in READABLE_FORMATS:
        rows = [[float(f"{v:.3g}") if _is_share(v) else v for v in row] for row in rows]
    print_note(f"\n{explanation.summary}\n", form)
    print_rows(columns, rows, form)
    if shown < count:
        say(f"note: these are the worst {shown:,} of {count:,} clusters; --worst N shows more")


def _is_share(value: Any) -> bool:
    # A Jaccard index just short of 1 keeps its digits, so that it does not read as 1.
    return isinstance(value, float) and 0 < value < 0.999


def _rows(explanation: "Explanation", count: int | None) -> tuple[list[str], list[list[Any]]]:
    frame = explanation.clusters.iloc[:count].reset_index()
    return list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
