"""Where and when risk happens: intersections, hotspots, time of day, same roads and speeding."""

from gg_pipeline.spatial.evidence import extract_junction_evidence
from gg_pipeline.spatial.hotspots import find_driver_hotspots, find_fleet_hotspots
from gg_pipeline.spatial.index import IntersectionIndex
from gg_pipeline.spatial.intersections import find_intersections
from gg_pipeline.spatial.locate import locate_risk
from gg_pipeline.spatial.paths import decode_waypoints, summarize_trip_paths
from gg_pipeline.spatial.same_roads import compare_on_same_roads, sum_road_exposures
from gg_pipeline.spatial.speed_limits import SpeedLimits, find_speed_limits
from gg_pipeline.spatial.speeding import detect_speeding, summarize_speeding
from gg_pipeline.spatial.streets import build_road_segments

__all__ = [
    "IntersectionIndex",
    "SpeedLimits",
    "build_road_segments",
    "compare_on_same_roads",
    "decode_waypoints",
    "detect_speeding",
    "extract_junction_evidence",
    "find_driver_hotspots",
    "find_fleet_hotspots",
    "find_intersections",
    "find_speed_limits",
    "locate_risk",
    "sum_road_exposures",
    "summarize_speeding",
    "summarize_trip_paths",
]
