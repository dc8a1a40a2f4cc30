"""Checks on the committed tables. A blocking check that fails stops publication."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gg_pipeline.pipeline.run import Run
from gg_pipeline.risk.safe_area import compute_driver_weights
from gg_pipeline.schemas import classification, operations, recordings, risk, scores, spatial
from gg_pipeline.schemas.table import Table

Problems = dict[str | None, str]
"""A message for each driver at fault, and under None for a fault of the fleet."""
_SAFE_SHARE_TOLERANCE = 0.005


@dataclass(frozen=True)
class Check:
    """A check on the asset `table`. Its `name` is released, and shown in the UI."""

    name: str
    table: Table
    find_problems: Callable[[Run], Problems]
    is_per_driver: bool = False
    is_blocking: bool = False

    @property
    def description(self) -> str:
        """The function's docstring."""
        return inspect.getdoc(self.find_problems) or ""


def _list_drivers(run: Run, table: Table) -> set[str | None]:
    return set(run.store.get_driver_versions(table))


def _find_rejected_files(run: Run) -> Problems:
    """None of the driver's files was rejected."""
    problems: Problems = {}
    rows = run.store.read(operations.FILE_ROWS).select(["driver_id", "path", "rejection"])
    for row in rows.drop_null().to_pylist():
        problems.setdefault(row["driver_id"], f"{row['path']}: {row['rejection']}")
    return problems


def _find_rejected_shared_files(run: Run) -> Problems:
    """No file outside a driver's directory was rejected."""
    files = run.store.read(operations.FILE_VERSIONS)
    files = files.filter(files["directory_driver_id"].is_null()).select(["path", "rejection"])
    lines = [f"{row['path']}: {row['rejection']}" for row in files.drop_null().to_pylist()]
    return {None: "\n".join(lines)} if lines else {}


def _find_unaccounted_rows(run: Run) -> Problems:
    """For each driver, the rows read equal the rows kept plus the rows excluded."""
    read, accounted = (
        run.store.read_frame(table).groupby("driver_id")["row_count"].sum()
        for table in (operations.CLEANED_FILE_ROWS, operations.STRETCH_ACCOUNTING)
    )
    differences = read.sub(accounted, fill_value=0)
    return {str(d): f"{n:+.0f} rows have no outcome." for d, n in differences.items() if n}


def _find_safe_share_drift(run: Run) -> Problems:
    """The safe area holds its share of the samples, to half a percentage point."""
    features = run.store.read_frame(risk.DRIVER_FEATURES)
    if features.empty:
        return {None: "There are no samples."}
    weights = features["seconds"] * compute_driver_weights(features, run.settings.risk)
    share = 1 - np.average(features["risky_share"], weights=weights)
    expected = run.settings.risk.safe_share
    if abs(share - expected) <= _SAFE_SHARE_TOLERANCE:
        return {}
    return {
        None: f"The safe area holds {share:.1%} of the samples, not {expected:.1%}. "
        "Consider `gg reference refit`."
    }


def _find_safe_area_gaps(run: Run) -> Problems:
    """The safe area has no islands and no holes, so that a gentle manoeuvre is never risky."""
    from scipy import ndimage

    cells = np.rint(run.store.read_frame(risk.SAFE_AREA).to_numpy(float) * 100).astype(int)
    if not len(cells):
        return {}
    cells -= cells.min(axis=0) - 1
    grid = np.zeros(cells.max(axis=0) + 2, bool)
    grid[*cells.T] = True
    piece_count, hole_count = ndimage.label(grid)[1], ndimage.label(~grid, np.ones((3, 3)))[1] - 1
    if (piece_count, hole_count) == (1, 0):
        return {}
    return {None: f"The safe area has {piece_count} pieces and {hole_count} holes."}


def _find_drivers_without_samples(run: Run) -> Problems:
    """Each driver has seconds of driving with both accelerations."""
    drivers = _list_drivers(run, operations.KNOWN_DRIVERS) - _list_drivers(
        run, risk.DRIVER_FEATURES
    )
    return dict.fromkeys(drivers, "The driver has no sample on the G-G diagram.")


def _find_unnormalized_mixtures(run: Run) -> Problems:
    """Each driver's component weights add up to 1."""
    sums = run.store.read_frame(risk.DRIVER_GMMS).groupby("driver_id")["weight"].sum()
    return {str(d): f"The weights add up to {n:g}." for d, n in sums[~np.isclose(sums, 1)].items()}


def _find_small_baseline(run: Run) -> Problems:
    """The safest group has at least two drivers."""
    groups = run.store.read_frame(risk.RISK_GROUPS)
    count = groups["drivers"][groups["risk_level"].isin(["low", "ungrouped"])].sum()
    return {None: f"The safest group has {count} drivers."} if count < 2 else {}


def _find_unscored_drivers(run: Run) -> Problems:
    """Each driver has a score, if only a provisional one."""
    drivers = _list_drivers(run, operations.KNOWN_DRIVERS) - _list_drivers(run, scores.SCORES)
    return dict.fromkeys(drivers, "The driver has no score. `gg status` says why.")


def _find_drivers_without_hotspots(run: Run) -> Problems:
    """Each driver with risky seconds has a hotspot. That takes positions and intersections."""
    drivers = _list_drivers(run, risk.DRIVER_GMMS) - _list_drivers(run, spatial.HOTSPOTS)
    return dict.fromkeys(drivers, "None of the driver's risky seconds is at an intersection.")


def _find_unusable_ratings(run: Run) -> Problems:
    """Every rating could be used, and the raters agree."""
    messages = run.store.read(operations.declare_notices("ratings"))["message"].to_pylist()
    for selection in run.store.read_records(classification.STYLE_SELECTION):
        messages += selection["notes"] or []
    return {None: " ".join(messages)} if messages else {}


CHECKS = (
    Check("every_file_was_read", recordings.RAW_RECORDINGS, _find_rejected_files, True),
    Check("every_file_was_read", operations.RECORDING_FILES, _find_rejected_shared_files),
    Check(
        "every_row_is_accounted_for",
        recordings.CLEANED_ACCELERATIONS,
        _find_unaccounted_rows,
        is_per_driver=True,
        is_blocking=True,
    ),
    Check("holds_its_share", risk.RISK_GROUPS, _find_safe_share_drift),
    Check("is_one_piece", risk.SAFE_AREA, _find_safe_area_gaps, is_blocking=True),
    Check("every_driver_has_samples", risk.DRIVER_FEATURES, _find_drivers_without_samples, True),
    Check(
        "weights_sum_to_one",
        risk.DRIVER_GMMS,
        _find_unnormalized_mixtures,
        is_per_driver=True,
        is_blocking=True,
    ),
    Check("baseline_has_two_drivers", risk.RISK_GROUPS, _find_small_baseline),
    Check("every_driver_is_scored", scores.SCORES, _find_unscored_drivers, True),
    Check("risky_drivers_have_hotspots", spatial.HOTSPOTS, _find_drivers_without_hotspots, True),
    Check("ratings_were_usable", classification.STYLE_MODELS, _find_unusable_ratings),
)
