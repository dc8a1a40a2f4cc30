"""TrackAddict's CSV export."""

from gg_pipeline.io.cells import Cells, parse_numbers
from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.roles import FIX_CHANNELS


def _mask_repeated_fixes(cells: Cells) -> Cells:
    """Keep each fix in its first row only; it repeats at the accelerometer's rate."""
    if "is_new_fix" in cells.columns:
        cells.mask_rows(FIX_CHANNELS, parse_numbers(cells.columns.pop("is_new_fix")) == 0)
    return cells


FORMAT = Dialect(
    "TrackAddict",
    ({"gpsupdate", "lap"},),
    columns={
        "gpsupdate": ("is_new_fix", None),
        **{f"accel{axis}": (f"accel_{axis}_g", 1.0) for axis in "xyz"},
    },
    transform=_mask_repeated_fixes,
)
