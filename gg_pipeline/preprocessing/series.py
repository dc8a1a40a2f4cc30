"""Array operations on 1 Hz series, with NaN for missing values.

Time is the last axis, with one slot per second. Every result depends only on nearby slots or on
whole blocks of `BLOCK_SIZE` slots, so a stretch gives bit-identical results in any batch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]

BLOCK_SIZE = 64


def shift_series(values: Floats, offset: int) -> Floats:
    """Delay `values` by `offset` slots (non-zero), padding with NaN."""
    result = np.empty_like(values)
    if offset > 0:
        result[..., :offset], result[..., offset:] = np.nan, values[..., :-offset]
    else:
        result[..., offset:], result[..., :offset] = np.nan, values[..., -offset:]
    return result


def compute_first_difference(values: Floats) -> Floats:
    """Return `values[i + 1] - values[i]`, which is centred at slot `i + 0.5`."""
    result = np.empty_like(values)
    np.subtract(values[..., 1:], values[..., :-1], out=result[..., :-1])
    result[..., -1] = np.nan
    return result


def average_with_previous(values: Floats) -> Floats:
    """Average each slot with the previous one, which recentres a first difference."""
    result = shift_series(values, 1)
    result += values
    result *= 0.5
    return result


def average_with_next(values: Floats) -> Floats:
    """Average each slot with the next one; the result is centred at slot `i + 0.5`."""
    return values + compute_first_difference(values) / 2


def compute_second_difference(values: Floats) -> Floats:
    """Return the central second difference of `values`."""
    return shift_series(compute_first_difference(compute_first_difference(values)), 1)


def fill_nan_with_zero(values: Floats) -> Floats:
    """Return a copy of `values` with NaN replaced by zero."""
    result = values.copy()
    np.copyto(result, 0, where=np.isnan(values))
    return result


def coalesce_nan(values: Floats, fallback: Floats) -> Floats:
    """Return `values` with NaN replaced by the corresponding element of `fallback`."""
    return np.where(np.isnan(values), fallback, values)


def compute_norm(vectors: Floats) -> Floats:
    """Return the Euclidean norm of each column of `vectors`, which has shape (2, n)."""
    length: Floats = np.sqrt(vectors[0] * vectors[0] + vectors[1] * vectors[1])
    return length


def divide_or_zero(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    """Return `numerator / denominator`, or zero where `denominator` is zero."""
    quotient: Floats = numerator / np.where(denominator == 0, np.inf, denominator)
    return quotient


def find_runs(mask: Mask) -> tuple[Integers, Integers]:
    """Return the start and exclusive stop index of each run of true values in `mask`."""
    padded = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


def build_range_mask(starts: Integers, stops: Integers, size: int) -> Mask:
    """Return a mask of length `size` that is true in the sorted, disjoint ranges."""
    edges = np.concatenate([[0], np.column_stack([starts, stops]).ravel(), [size]])
    return np.repeat(np.arange(len(edges) - 1) % 2 == 1, np.diff(edges))


def dilate_mask(mask: Mask, slots: int) -> Mask:
    """Extend each run of true values in `mask` by `slots` on both sides."""
    result = mask.copy()
    for offset in range(1, slots + 1):
        result[offset:] |= mask[:-offset]
        result[:-offset] |= mask[offset:]
    return result


def find_first_and_last(mask: Mask, starts: Integers, stops: Integers) -> tuple[Integers, Integers]:
    """Return the first and last true index of `mask` per range; a range end if it has none."""
    begins, ends = find_runs(mask)
    first = np.append(begins, len(mask))[np.searchsorted(ends, starts, side="right")]
    last = np.append(0, ends)[np.searchsorted(begins, stops)] - 1
    return np.clip(first, starts, stops - 1), np.clip(last, starts, stops - 1)


def reduce_ranges(
    reduce: np.ufunc, values: NDArray[Any], starts: Integers, stops: Integers
) -> NDArray[Any]:
    """Apply `reduce` to each sorted, disjoint, non-empty range of the last axis of `values`."""
    edges = np.column_stack([starts, stops]).ravel()
    if len(edges) and edges[-1] == values.shape[-1]:
        edges = edges[:-1]
    return reduce.reduceat(values, edges, axis=-1)[..., ::2]


def split_blocks(values: NDArray[Any]) -> NDArray[Any]:
    """Return a view of `values` with shape (..., block_count, BLOCK_SIZE)."""
    return values.reshape(*values.shape[:-1], -1, BLOCK_SIZE)


def repeat_per_slot(block_values: NDArray[Any]) -> Floats:
    """Repeat each of `block_values` for every slot of its block, as float32."""
    return np.repeat(block_values.astype(np.float32), BLOCK_SIZE, axis=-1)


def dot_per_block(first: Floats, second: Floats) -> Floats:
    """Return the dot product of `first` and `second` in each block."""
    dots: Floats = np.einsum("...i,...i->...", split_blocks(first), split_blocks(second))
    return dots


def sum_per_block(values: Floats) -> Floats:
    """Return the sum of `values` in each block."""
    sums: Floats = np.einsum("...i->...", split_blocks(values))
    return sums


def count_per_block(mask: Mask) -> Integers:
    """Count the true values of `mask` in each block."""
    words = np.packbits(mask, axis=-1).view(np.uint64)  # a block is 64 bits
    return np.bitwise_count(words).astype(np.int32)


def subtract_block_mean(values: Floats, mask: Mask) -> Floats:
    """Return `values` minus their block mean where `mask` is true, and zero elsewhere."""
    result = np.where(mask, values, 0)
    result -= repeat_per_slot(divide_or_zero(sum_per_block(result), count_per_block(mask)))
    result *= mask
    return result


class BlockRanges:
    """Sorted ranges of blocks, such as stretches or trips, for reduction and broadcasting.

    A broadcast assigns each block to the last range whose `broadcast_starts` is at or before it.
    """

    def __init__(
        self, starts: Integers, stops: Integers, broadcast_starts: Integers, block_count: int
    ):
        self.starts = starts
        self.block_count = block_count
        self._edges = np.column_stack([starts, stops]).ravel()
        self._range_index = np.searchsorted(
            broadcast_starts[1:], np.arange(block_count), side="right"
        )

    def sum_blocks(self, block_values: NDArray[Any]) -> Floats:
        """Sum `block_values` over each range."""
        padded = np.zeros((*block_values.shape[:-1], self.block_count + 1))
        padded[..., :-1] = block_values
        return np.add.reduceat(padded, self._edges, axis=-1)[..., ::2]

    def count_slots(self, mask: Mask) -> Floats:
        """Count the true slots of `mask` in each range."""
        return self.sum_blocks(count_per_block(mask))

    def get_neighbour_maximum(self, block_values: Floats) -> Floats:
        """Return the larger of each block's two neighbours within its range, or zero."""
        same_range = self._range_index[1:] == self._range_index[:-1]
        result = np.zeros_like(block_values)
        result[..., 1:] = block_values[..., :-1] * same_range
        np.maximum(result[..., :-1], block_values[..., 1:] * same_range, out=result[..., :-1])
        return result

    def broadcast_to_blocks(self, range_values: NDArray[Any]) -> NDArray[Any]:
        """Repeat each of `range_values` for every block of its range."""
        return range_values.take(self._range_index, axis=-1)

    def broadcast_to_slots(self, range_values: NDArray[Any]) -> NDArray[Any]:
        """Repeat each of `range_values` for every slot of its range; float64 becomes float32."""
        if range_values.dtype == np.float64:
            range_values = range_values.astype(np.float32)
        return self.broadcast_to_blocks(range_values).repeat(BLOCK_SIZE, axis=-1)
