"""Traccar's positions, whose `speed` is in knots."""

from gg_pipeline.io.dialects import Dialect
from gg_pipeline.io.roles import KNOT

FORMAT = Dialect("Traccar", ({"fixtime", "deviceid"}, {"fixtime", "valid"}), speed_scales=(KNOT,))
