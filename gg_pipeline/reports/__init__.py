"""Render pages and GeoJSON from tables.

Importing this package loads neither matplotlib nor jinja2, which only rendering needs.
"""

from gg_pipeline.reports.context import ReportContext
from gg_pipeline.reports.driver_page import (
    DRIVER_PAGE_TABLES,
    render_driver_page,
    render_failure_page,
)
from gg_pipeline.reports.file_names import page_name
from gg_pipeline.reports.fleet_page import (
    FLEET_PAGE_TABLES,
    KEY_CHART_TABLES,
    render_fleet_page,
    render_key_charts,
)
from gg_pipeline.reports.geojson import render_geojson

__all__ = [
    "DRIVER_PAGE_TABLES",
    "FLEET_PAGE_TABLES",
    "KEY_CHART_TABLES",
    "ReportContext",
    "page_name",
    "render_driver_page",
    "render_failure_page",
    "render_fleet_page",
    "render_geojson",
    "render_key_charts",
]
