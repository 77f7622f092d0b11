"""From the names that a user gives to the measures that they mean."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from partsim_dask.errors import InputError, suggestion
from partsim_dask.plugins.registry import Registry
from partsim_dask.scoring.record import MEASURES, Measure

PAPER_MEASURES = ("ri", "ari", "vi", "nvi")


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
