"""Read files and frames into the standard columns and units.

Each format yields `Cells`, and `standardization` converts those to batches of `raw_recordings`.
Names are imported on first use, so that listing recordings loads neither Arrow nor pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gg_pipeline.io.discovery import Source, find_recordings
    from gg_pipeline.io.feature_tables import read_table
    from gg_pipeline.io.fleet_tables import read_adjustments, read_assignments, read_drivers
    from gg_pipeline.io.frames import read_frame
    from gg_pipeline.io.recordings import read_recording
    from gg_pipeline.io.side_tables import read_crashes, read_ratings, read_speed_signs
    from gg_pipeline.io.standardization import Recording

__all__ = [
    "Recording",
    "Source",
    "find_recordings",
    "read_adjustments",
    "read_assignments",
    "read_crashes",
    "read_drivers",
    "read_frame",
    "read_ratings",
    "read_recording",
    "read_speed_signs",
    "read_table",
]

_MODULES = {
    "Recording": "standardization",
    "Source": "discovery",
    "find_recordings": "discovery",
    "read_adjustments": "fleet_tables",
    "read_assignments": "fleet_tables",
    "read_crashes": "side_tables",
    "read_drivers": "fleet_tables",
    "read_frame": "frames",
    "read_ratings": "side_tables",
    "read_recording": "recordings",
    "read_speed_signs": "side_tables",
    "read_table": "feature_tables",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
