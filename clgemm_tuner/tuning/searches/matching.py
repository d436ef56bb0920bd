"""Matches earlier measurements to a space whose parameters and values may differ from theirs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clgemm_tuner.interop.trials.recording import DEFAULT_VARIANT, Recording
from clgemm_tuner.model.listing import Floats, Indices, Listing, grid_strides
from clgemm_tuner.model.trial import Value
from clgemm_tuner.tuning.searches.search import Listings


class Match(NamedTuple):
    """Earlier measurements of a variant, on the parameters that they share with its space."""

    axes: list[int]  # the positions of the shared parameters among the variant's
    listing: Listing  # the measured combinations of those, with the variant's lists of values
    times_ms: Floats  # one for each combination; infinite for a failure


def match(recorded: Recording, listings: Listings) -> dict[str, Match]:
    """Return what the recording says about each variant of which it has a working configuration."""
    found = {
        variant: _projected(recorded.listings[source], recorded.times_ms[source], listings[variant])
        for variant, source in paired_variants(recorded, listings).items()
    }
    return {variant: one for variant, one in found.items() if one}


def paired_variants(recorded: Recording, listings: Listings) -> dict[str, str]:
    """Return the recording's variant for each of the space's that has one.

    Variants are paired by name. If no name is shared and one side does not name its variants, they
    are paired by having the most parameters in common.
    """
    by_name = {name.casefold(): name for name in recorded.listings}
    if named := {x: by_name[x.casefold()] for x in listings if x.casefold() in by_name}:
        return named
    if [DEFAULT_VARIANT] not in (list(recorded.listings), list(listings)):
        return {}
    shared = {
        (variant, source): len(shared_parameters(measured, listing))
        for variant, listing in listings.items()
        for source, measured in recorded.listings.items()
    }
    return dict(pair for pair, count in shared.items() if count == max(shared.values()))


def shared_parameters(measured: Listing, listing: Listing) -> dict[str, str]:
    """Return the measured parameter for each of the listing's, in whichever letter case."""
    by_name = {name.casefold(): name for name in measured.parameters}
    pairs = {
        name: name if name in measured.parameters else by_name.get(name.casefold())
        for name in listing.parameters
    }
    return {name: source for name, source in pairs.items() if source}


def _projected(measured: Listing, times_ms: Floats, listing: Listing) -> Match | None:
    """Move each measurement to the listing's nearest values, and drop the other parameters.

    Of those that then coincide, the one that has moved least is kept, and then the fastest.
    """
    their_ranks, their_names = measured.ranks(np.arange(len(measured))), list(measured.parameters)
    parameters, columns, moved = {}, [], np.zeros(len(measured))
    for name, source in shared_parameters(measured, listing).items():
        ranks, gaps = _nearest(measured.parameters[source], listing.parameters[name])
        if np.isfinite(gaps).any():
            column = their_ranks[:, their_names.index(source)]
            parameters[name] = listing.parameters[name]
            columns.append(ranks[column])
            moved += gaps[column]
    if not parameters:
        return None
    order = np.lexsort((times_ms, moved))[: np.isfinite(moved).sum()]
    cells = np.column_stack(columns)[order] @ grid_strides(parameters)
    distinct, firsts = np.unique(cells, return_index=True)
    if not np.isfinite(kept_ms := times_ms[order[firsts]]).any():
        return None
    axes = [axis for axis, name in enumerate(listing.parameters) if name in parameters]
    return Match(axes, Listing(parameters, distinct), kept_ms)


def _nearest(measured: Sequence[Value | None], values: Sequence[Value]) -> tuple[Indices, Floats]:
    """Return the rank of the nearest of `values` for each measured value, and the gap to it.

    Numbers are compared by their ratio. A word has an infinite gap unless it is among the values.
    """
    by_text = {str(value).casefold(): rank for rank, value in enumerate(values)}
    numeric = [rank for rank, value in enumerate(values) if isinstance(value, int | float)]
    scale = np.arcsinh(np.array([values[rank] for rank in numeric], float))  # a log, defined at 0
    ranks, gaps = np.zeros(len(measured), np.int64), np.full(len(measured), np.inf)
    for position, value in enumerate(measured):
        if (text := str(value).casefold()) in by_text:
            ranks[position], gaps[position] = by_text[text], 0
        elif numeric and isinstance(value, int | float):
            distances = abs(scale - np.arcsinh(float(value)))
            ranks[position], gaps[position] = numeric[distances.argmin()], distances.min()
    return ranks, gaps
