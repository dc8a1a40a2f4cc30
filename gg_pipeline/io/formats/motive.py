"""Motive's vehicle locations, whose `speed` is in mph, or in km/h for a metric account."""

from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.roles import KMH, MPH

FORMAT = Dialect("Motive", ({"locatedat", "lat", "lon"},), speed_scales=(MPH, KMH))
