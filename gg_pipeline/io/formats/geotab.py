"""Geotab's LogRecord, whose `speed` is in km/h."""

from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.roles import KMH

_FIELDS = {"datetime", "latitude", "longitude", "speed"}

FORMAT = Dialect("Geotab", (_FIELDS | {"deviceid"}, _FIELDS | {"device"}), speed_scales=(KMH,))
