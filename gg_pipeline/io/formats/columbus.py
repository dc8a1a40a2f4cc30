"""The CSV log of Columbus GPS loggers, whose `DATE` is `yymmdd` and `SPEED` is in km/h."""

from dataclasses import replace

from gg_pipeline.io.cells import Cells
from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.roles import KMH


def _declare_date_layout(cells: Cells) -> Cells:
    date = cells.headings["date"]
    cells.headings = {**cells.headings, "date": replace(date, text=f"{date.text} (yymmdd)")}
    return cells


FORMAT = Dialect(
    "Columbus",
    ({"date", "time", "latitudens", "longitudeew"},),
    speed_scales=(KMH,),
    transform=_declare_date_layout,
)
