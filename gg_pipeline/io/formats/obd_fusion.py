"""OBD Fusion's and OBDLink's CSV log, whose `# StartTime` has the month first."""

from gg_pipeline.io.dialects import Dialect

FORMAT = Dialect(
    "OBD Fusion", ({"timesec"},), date_order="month_first", preamble_pattern="# *StartTime *="
)
