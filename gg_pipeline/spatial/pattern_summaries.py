"""Each driver's patterns by time of day, and their concentration on locations.

The parameter `risky` has a row for each risky sample: `driver_pattern_key` (the driver's index
times the number of patterns, plus the pattern's), `half_hour` (local; -1 if unknown), `pass_index`
(-1 if the sample has no location) and `is_at_intersection`.
"""

import numpy as np
import pandas as pd

from gg_pipeline.schemas.table import PATTERNS
from gg_pipeline.spatial.passes import Passes
from gg_pipeline.spatial.runs import Array, divide_or_nan

HALF_HOURS = 48
CONCENTRATED_FROM = 0.25
MIN_REPEATED_RISKY_PASSES = 5
"""With fewer risky passes at locations passed three times or more, concentration is null."""

_PATTERN_NAMES = pd.array(PATTERNS, dtype="str")
_SPREAD_NAMES = pd.array(["scattered", "concentrated", None], dtype="str")


def _count_samples(risky: pd.DataFrame, keys: Array) -> tuple[Array, Array, Array]:
    """Return the distinct `keys`, each one's sample count, and its share at intersections."""
    group, keys = pd.factorize(keys, sort=True)
    intersection_share = divide_or_nan(
        np.bincount(group, risky["is_at_intersection"]),
        np.bincount(group, risky["pass_index"] >= 0),
    )
    return keys, np.bincount(group).astype(np.int32), intersection_share


def build_time_of_day(risky: pd.DataFrame, driver_ids: pd.Index) -> pd.DataFrame:
    """Return the `time_of_day` rows of `driver_ids`."""
    risky = risky[risky["half_hour"] >= 0]
    keys = (risky["driver_pattern_key"] * HALF_HOURS + risky["half_hour"]).to_numpy()
    keys, sample_counts, intersection_share = _count_samples(risky, keys)
    keys, half_hour = np.divmod(keys, HALF_HOURS)
    share = sample_counts / np.bincount(keys, sample_counts)[keys]
    return pd.DataFrame(
        {
            "driver_id": driver_ids.take(keys // len(PATTERNS)),
            "pattern": _PATTERN_NAMES.take(keys % len(PATTERNS)),
            "local_hour": half_hour / 2,
            "samples": sample_counts,
            "share": share,
            "intersection_share": share * intersection_share,
            "between_share": share * (1 - intersection_share),
        },
        copy=False,
    )


def build_pattern_spread(risky: pd.DataFrame, passes: Passes, driver_ids: pd.Index) -> pd.DataFrame:
    """Return the `pattern_spread` rows of `driver_ids`."""
    sample_keys, pass_index = risky["driver_pattern_key"].to_numpy(), risky["pass_index"].to_numpy()
    keys, sample_counts, intersection_share = _count_samples(risky, sample_keys)
    pattern_count = len(PATTERNS)
    pass_keys = pd.unique(
        (pass_index * pattern_count + sample_keys % pattern_count)[pass_index >= 0]
    )
    pass_index, pattern = np.divmod(pass_keys, pattern_count)
    location_keys, risky_counts = np.unique(
        passes.exposure_row[pass_index] * pattern_count + pattern, return_counts=True
    )
    exposure_row, pattern = np.divmod(location_keys, pattern_count)
    spread_row = keys.searchsorted(passes.driver_index[exposure_row] * pattern_count + pattern)
    concentration = _compute_concentration(
        passes, keys // pattern_count, spread_row, exposure_row, risky_counts
    )
    spread = np.where(np.isnan(concentration), 2, concentration >= CONCENTRATED_FROM)
    return pd.DataFrame(
        {
            "driver_id": driver_ids.take(keys // pattern_count),
            "pattern": _PATTERN_NAMES.take(keys % pattern_count),
            "samples": sample_counts,
            "intersection_share": intersection_share,
            "places": np.bincount(spread_row, minlength=len(keys)).astype(np.int32),
            "concentration": concentration,
            "spread": _SPREAD_NAMES.take(spread),
        },
        copy=False,
    )


def _compute_concentration(
    passes: Passes, driver_index: Array, spread_row: Array, exposure_row: Array, risky_counts: Array
) -> Array:
    """Return the correlation between the outcomes of two passes of one location.

    It is one minus the variance within locations over the variance expected if location had no
    effect. Intersections and stretches have separate expectations, because some manoeuvres only
    happen at intersections.

    Args:
        passes: The drivers' passes.
        driver_index: The driver of each row of the result.
        spread_row: For each driver, pattern and location with a risky pass, its row of the result.
        exposure_row: Its row in the exposure of `passes`.
        risky_counts: Its number of risky passes.
    """
    row_count = len(driver_index)
    is_intersection, counts = passes.location_id >= 0, passes.count_by_exposure_row()
    kind_keys = passes.driver_index * 2 + is_intersection
    key_count = 2 * (driver_index.max(initial=0) + 1)
    all_passes, repeats = (
        np.bincount(kind_keys, weights, key_count)[:key_count].reshape(-1, 2)[driver_index]
        for weights in (counts * (counts > 1), counts - 1)
    )
    counts = counts[exposure_row]
    risky_counts = risky_counts * (counts > 1)
    risky_keys = spread_row * 2 + is_intersection[exposure_row]
    risky = np.bincount(risky_keys, risky_counts, 2 * row_count).reshape(-1, 2)
    variance = risky * (all_passes - risky) / np.maximum(all_passes * (all_passes - 1), 1)
    observed = np.bincount(spread_row, risky_counts * (1 - risky_counts / counts), row_count)
    # Two passes may be one journey out and back, and then they are different manoeuvres.
    repeated = np.bincount(spread_row, risky_counts * (counts > 2), row_count)
    expected = (variance * repeats).sum(axis=1) * (repeated >= MIN_REPEATED_RISKY_PASSES)
    return np.asarray(np.clip(1 - divide_or_nan(observed, expected), 0, 1))
