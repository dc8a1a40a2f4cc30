"""Runs of equal consecutive values, for vectorized work on trips, passes and groups."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def find_run_starts(*columns: Array) -> Array:
    """Return index 0 and the index of each row at which one of `columns` changes."""
    differs = np.ones(len(columns[0]), dtype=bool)
    differs[1:] = columns[0][1:] != columns[0][:-1]
    for column in columns[1:]:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)


def compute_run_lengths(starts: Array, row_count: int) -> Array:
    """Return the lengths of the runs that begin at `starts` and cover `row_count` rows."""
    lengths: Array = np.concatenate([starts[1:], [row_count]])[: len(starts)] - starts
    return lengths


def enumerate_within_runs(lengths: Array) -> Array:
    """Return each row's index within its run, given the runs' `lengths`."""
    indices: Array = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return indices


def accumulate_within_runs(values: Array, lengths: Array) -> Array:
    """Return the cumulative sum of the integer `values`, restarted in each run of `lengths`."""
    totals = np.zeros(len(values) + 1, dtype=np.int64)
    np.cumsum(values, out=totals[1:])
    sums: Array = totals[1:] - np.repeat(totals[np.cumsum(lengths) - lengths], lengths)
    return sums


def split_into_lists(values: Array, starts: Array) -> Array:
    """Return a column of lists: the flattened slices of `values` that begin at `starts`."""
    bounds = pairwise([*starts.tolist(), len(values)])
    return np.fromiter((values[start:end].ravel() for start, end in bounds), object, len(starts))


def concatenate_lists(lists: Iterable[Array]) -> Array:
    """Concatenate a column of lists into one array."""
    return np.concatenate([np.empty(0, np.int32), *lists])


def divide_or_nan(numerator: Array, denominator: Array) -> Array:
    """Return the quotient, or NaN where `denominator` is not positive."""
    quotient: Array = numerator / np.where(denominator > 0, denominator, np.nan)
    return quotient
