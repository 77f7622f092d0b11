"""What a measure is: its record, the `measure` decorator, and the look-up of names."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, overload

from partsim_dask.errors import InputError, option, suggestion
from partsim_dask.plugins.parameters import REQUIRED, RESERVED, SIZES, Parametrised, canonical
from partsim_dask.plugins.registry import Function, Registry
from partsim_dask.plugins.reserved import RESERVED_NAMES

Direction = Literal["similarity", "distance"]

PAPER_MEASURES = ("ri", "ari", "vi", "nvi")
# What a measure may declare that it reads of a table. "cells" stands for the whole table.
QUANTITIES = ("pairs", "entropy", "sizes", "histogram", "cells")


class PastLimitError(InputError):
    """A measure was given a table that passes its limit of size."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Measure(Parametrised):
    """A function of one contingency table, with the traits that it declares.

    The `measure` decorator explains each trait.
    """

    family: str = "custom"
    direction: Direction = "similarity"
    range: tuple[float, float] = (-math.inf, math.inf)
    best: float | None = None
    symmetric: bool | None = None
    unit: str = ""
    label: str = ""
    formula: str = ""
    distance_form: str | None = None
    reads: frozenset[Any] = frozenset({"cells"})
    clamp: bool = False
    vectorised: bool = False
    cost: Callable[[float, float, float, float], tuple[float, float]] | None = None
    limit: Callable[[float, float, float], str | None] | None = None
    # The values that `at` has given to the measure's parameters. This is not a trait.
    settings: Mapping[str, Any] = field(default_factory=dict, metadata={"trait": False})
    # Whether it was chosen only as one of a group. Past its limit it then gives way to the others.
    in_group: bool = field(default=False, metadata={"trait": False})

    @property
    def reads_cells(self) -> bool:
        """False where the pair counts and entropies are all that it needs."""
        return not self.reads <= {"pairs", "entropy"}

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """Every named argument after the table, with its default or REQUIRED."""
        try:
            _, *rest = inspect.signature(self.function).parameters.values()
        except (TypeError, ValueError):
            # Some compiled functions have no signature. They are given the table alone.
            return {}
        return {
            p.name: p.default for p in rest if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The arguments that a user can set. One whose default is an object is left alone."""
        return {
            name: default
            for name, default in self.arguments.items()
            if name not in (*RESERVED, *SIZES, "rng")
            and (default is REQUIRED or isinstance(default, bool | int | float | str | None))
        }

    @cached_property
    def takes_rng(self) -> bool:
        """Whether it asks for a seeded generator, by an argument `rng` that has no default."""
        return self.arguments.get("rng") is REQUIRED

    def at(self, point: Mapping[str, Any]) -> "Measure":
        """The measure with its parameters set from `point`. Other keys of `point` are ignored."""
        values = dict(self.settings)
        for name, default in self.parameters.items():
            if name in point:
                try:
                    values[name] = self.rules.get(name, canonical)(canonical(point[name]))
                except ValueError as error:
                    raise InputError(f"{name}: {point[name]!r} in {self.name}; {error}") from None
            elif default is REQUIRED and name not in values:
                raise InputError(
                    f"the measure {self.name!r} has no default for {name}; give it a value, in a "
                    f"sweep's grid or with {_parameter_option(name)}"
                )
        return replace(self, settings=self.bind(values)) if values else self

    def __call__(self, table: Any, rng: Any = None) -> float:
        """The score of a table. `rng` is used only by a measure that `takes_rng`."""
        if self.clamp and self.best is not None and table.identical:
            return self.best
        try:
            if self.takes_rng:
                value = self.function(table, rng=rng or _fixed_generator(), **self.settings)
            elif self.settings:
                value = self.function(table, **self.settings)
            else:
                value = self.function(table)
        except PastLimitError as error:
            if not self.in_group:
                raise
            warnings.warn(f"{error}. Its score is NaN", RuntimeWarning, stacklevel=2)
            return math.nan
        if not self.clamp:
            return float(value)
        low, high = self.range
        return float(low if value < low else high if value > high else value)

    def traits(self) -> dict[str, Any]:
        """The traits as JSON, for a Dataset's attributes. An open end of the range is null."""
        return {
            "family": self.family,
            "direction": self.direction,
            "range": [end if math.isfinite(end) else None for end in self.range],
            "best": self.best if math.isfinite(self.best or 0) else None,
            "symmetric": self.symmetric,
            "unit": self.unit,
            "distance_form": self.distance_form,
            "label": self.label or self.name,
            "summary": self.summary,
        }


def _fixed_generator() -> Any:
    """Outside a sweep there is no seed to derive from, so every call gets the same numbers."""
    import numpy as np

    return np.random.default_rng(0)


def _parameter_option(name: str) -> str:
    return option("parameters", {name: 1}, flag=f"--set {name}=1")


MEASURES = Registry(Measure)


@overload
def measure(name: Function) -> Function: ...
@overload
def measure(name: str | None = None, **traits: Any) -> Callable[[Function], Function]: ...
def measure(name: Any = None, **traits: Any) -> Any:
    """Register a function of a `Contingency` as a measure.

    The function takes the table first. Any further argument whose default is a number, a text,
    a boolean or None, or that has no default, is a parameter: a sweep's grid can vary it, and
    `parameters=` sets it elsewhere. An argument `rng` with no default gets a seeded NumPy
    generator.

    Parameters
    ----------
    name : str, optional
        The name to use in sweeps and calls. The default is the function's own name.
    **traits
        What the measure declares about itself. All are optional.

        - ``direction``: "similarity" (the default) or "distance".
        - ``range``: its lowest and highest values, with None for an open end.
        - ``best``: the score of two identical partitions.
        - ``symmetric``: whether swapping the partitions leaves the score as it is.
        - ``reads``: what it reads of the table, from "pairs", "entropy", "sizes", "histogram"
          and "cells". The default, "cells", is the whole table. Declaring less lets a sweep
          take faster paths, and reach tables that are too large to hold. A function in this
          list is a step that the measure folds over the table's blocks.
        - ``clamp``: if true, identical partitions score ``best`` without a call, and rounding
          errors are clipped to ``range``. By default a value is never corrected.
        - ``vectorised``: if true, the function also works where the pair counts and entropies
          are arrays, which lets a sweep score many tables in one call. It needs ``clamp`` and
          ``best``.
        - ``cost``: a function of (elements, rows, columns, non-zero entries) that gives the
          seconds and the extra bytes of one score, for plans.
        - ``limit``: a function of (elements, rows, columns) that says why such a table is too
          large for the measure, or gives None.
        - ``rules``: for each parameter, a function that returns a valid value or raises
          ``ValueError``.
        - ``version``: raise it when the values change, so that no store mixes old and new.
        - ``label``, ``unit``, ``formula``, ``citation``, ``family``, ``aliases`` and
          ``distance_form`` (the name of another measure) describe it in listings and plots.

    Returns
    -------
    callable
        A decorator that registers the function and returns it unchanged.

    Examples
    --------
    >>> import partsim_dask as ps
    >>> @ps.measure("concentration", range=(0, 1))
    ... def concentration(table, p=2.0):
    ...     return ((table.counts / table.n) ** p).sum()
    >>> table = ps.Contingency.from_labels([0, 0, 1, 1], [0, 0, 1, 1])
    >>> table.score("concentration", parameters={"p": 3})
    {'concentration': 0.25}
    """
    if traits.get("direction", "similarity") not in ("similarity", "distance"):
        raise InputError(f"direction: {traits['direction']!r}; use 'similarity' or 'distance'")
    try:
        if "range" in traits:
            low, high = traits["range"]
            traits["range"] = (
                -math.inf if low is None else float(low),
                math.inf if high is None else float(high),
            )
        if traits.get("best") is not None:
            traits["best"] = float(traits["best"])
    except (TypeError, ValueError):
        raise InputError("a measure's range is (low, high), and its best is a number") from None
    if traits.get("vectorised") and not (traits.get("clamp") and traits.get("best") is not None):
        raise InputError("vectorised: True needs clamp=True and a best; add them, or leave it out")
    if "reads" in traits:
        traits["reads"] = _quantities(traits["reads"])
    return MEASURES.decorator(name, traits, _refuse_group_name)


def _quantities(reads: Any) -> frozenset[Any]:
    names = list(reads) if isinstance(reads, list | tuple | set | frozenset) else [reads]
    for name in names:
        if not callable(name) and name not in QUANTITIES:
            raise InputError(f"reads: a table has no {name!r}; {suggestion(name, QUANTITIES)}")
    return frozenset(names)


def _refuse_group_name(entry: Measure) -> None:
    families = {*RESERVED_NAMES["family"], *(m.family for m in MEASURES if not m.builtin)}
    if not entry.builtin and entry.name in families:
        raise InputError(f"{entry.name!r} stands for a group of measures; choose another name")


def select_measures(names: Any, parameters: Mapping[str, Any] | None = None) -> list[Measure]:
    """The measures that `names` means, ready to call, with their `parameters` set."""
    chosen = find_measures(names, mark_groups=True)
    if not isinstance(parameters, Mapping | None):
        raise InputError(f"parameters: {parameters!r} is not a dict; write parameters={{'q': 2}}")
    known = dict.fromkeys(name for entry in chosen for name in entry.parameters)
    for name in parameters or ():
        if name not in known:
            way_out = suggestion(name, known) if known else "leave it out, or add its measure"
            raise InputError(f"none of the chosen measures has a parameter {name!r}; {way_out}")
    return [entry.at(parameters or {}) for entry in chosen]


def find_measures(
    names: Any, registry: Registry[Measure] = MEASURES, *, mark_groups: bool = False
) -> list[Measure]:
    """The measures meant by names, aliases, families, "all" or plain functions, once each.

    None means the paper's four. The measures' parameters are left unset. With `mark_groups`, a
    measure that has a limit and was not named outright is marked as `in_group`.
    """
    if names is None:
        names = PAPER_MEASURES
    elif isinstance(names, str):
        names = [names] if registry.find(names) else names.split(",")
    elif callable(names):
        names = [names]
    elif not isinstance(names, Iterable):
        raise InputError(f"measures: {names!r} is not a list of names; try ['ari', 'vi']")
    chosen: dict[str, Measure] = {}
    outright: set[str] = set()
    for name in names:
        for entry in [_of_function(name, registry)] if callable(name) else _named(name, registry):
            if chosen.setdefault(entry.name, entry).function is not entry.function:
                raise InputError(f"two measures are named {entry.name!r}; rename one")
            if callable(name) or registry.find(name):
                outright.add(entry.name)
    if not chosen:
        raise InputError("measures: the list is empty; name at least one, such as 'ari'")
    return [
        replace(entry, in_group=True)
        if mark_groups and entry.limit and key not in outright
        else entry
        for key, entry in chosen.items()
    ]


def _named(name: object, registry: Registry[Measure]) -> list[Measure]:
    if entry := registry.find(name):
        return [entry]
    group = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    if members := [entry for entry in registry if group in ("all", entry.family)]:
        return members
    known = dict.fromkeys([*(e.name for e in registry), *(e.family for e in registry)])
    raise InputError(f"unknown measure {name!r}; {suggestion(name, [*known, 'all'])}")


def _of_function(function: Callable[..., Any], registry: Registry[Measure]) -> Measure:
    if isinstance(function, Measure):
        return function
    registered = (entry for entry in registry if entry.function is function)
    name = getattr(function, "__name__", "measure")
    return next(registered, None) or Measure(name=name, function=function)
