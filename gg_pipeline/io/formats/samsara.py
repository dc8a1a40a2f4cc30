"""Samsara's vehicle statistics and locations, nested under a vehicle's `id` and `name`."""

from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.roles import MPH

FORMAT = Dialect(
    "Samsara",
    ({"speedmilesperhour"}, {"dataid", "datalocationsspeed"}),
    fallback_columns=dict.fromkeys(("dataid", "id", "dataname", "name"), "vehicle_id"),
    speed_scales=(MPH,),
)
