"""A driver's page."""

from functools import partial

import pandas as pd

from gg_pipeline import visualization
from gg_pipeline.reports import images
from gg_pipeline.reports.coaching import build_tips
from gg_pipeline.reports.context import ReportContext
from gg_pipeline.reports.event_lists import add_local_time, list_events
from gg_pipeline.reports.locations import describe_other_passes, render_maps
from gg_pipeline.reports.rendering import Record, render_template, to_records, to_single_record
from gg_pipeline.reports.trips import get_date_range, select_driven_trips
from gg_pipeline.visualization.hotspots import select_displayed_hotspots, to_markers
from gg_pipeline.visualization.map_layers import MapLayers

DRIVER_PAGE_TABLES = (
    "applied_adjustments", "bic_curves", "driver_features", "driver_gmms", "driver_profiles",
    "driver_speeding", "driver_status", "drivers", "driving_styles", "events", "hotspots",
    "pattern_spread", "period_scores", "risk_components", "road_segments", "row_accounting",
    "safe_area", "score_trends", "scores", "speeding_events", "time_of_day", "trip_ends",
    "trip_paths", "trips",
)  # fmt: skip
_MAX_TRIP_COUNT, _MAX_CHANGE_COUNT, _MAX_MONTH_COUNT, _MAX_ADJUSTMENT_COUNT = 5, 3, 6, 50


def render_driver_page(driver_id: str, context: ReportContext) -> str:
    """Return a driver's page as HTML that links to no other file.

    Args:
        driver_id: The driver.
        context: The `DRIVER_PAGE_TABLES`. Those with a `driver_id` hold that driver's rows only.
    """
    score, weeks = to_single_record(context["scores"]), context["score_trends"]
    layers = MapLayers.from_results(context, driver_id)
    harsh, speeding = list_events(context, layers, score["recent_from"] if score else None)
    hotspots = select_displayed_hotspots(context, driver_id)
    listed = to_records(hotspots[hotspots["is_listed"]])
    for row in listed:
        row["others"] = describe_other_passes(row["other_risky_passes"], row["other_passes"])
    markers = to_markers(hotspots)
    event_markers = [
        row | {"kind": "event", "weight": 0}
        for row in harsh.records + speeding.records
        if row["label"]
    ]
    markers = pd.DataFrame([*event_markers, *to_records(markers)], columns=markers.columns)
    return render_template(
        "driver.html",
        driver_id=driver_id,
        context=context,
        driver=to_single_record(context["drivers"]),
        status=to_single_record(context["driver_status"]),
        score=score,
        features=to_single_record(context["driver_features"]),
        style=to_single_record(context["driving_styles"]),
        tips=build_tips(score) if score else [],
        charts=_render_charts(driver_id, context),
        component_count=len(context["driver_gmms"]),
        months=to_records(context["period_scores"].tail(_MAX_MONTH_COUNT)[::-1]),
        changed_weeks=to_records(weeks[weeks["change"].notna()].tail(_MAX_CHANGE_COUNT)),
        harsh_events=harsh,
        speeding_events=speeding,
        speeding=to_single_record(context["driver_speeding"]),
        adjustments=to_records(context["applied_adjustments"].tail(_MAX_ADJUSTMENT_COUNT)),
        adjustment_count=len(context["applied_adjustments"]),
        hotspots=listed,
        unlisted_hotspot_count=len(hotspots) - len(listed),
        has_positions=len(context["trip_ends"]) > 0,
        maps=render_maps(markers, layers),
        attribution=layers.attribution,
        trips=_summarize_trips(context["trips"]),
        accounting=to_records(context["row_accounting"].sort_values("row_count", ascending=False)),
    )


def render_failure_page(title: str, cause: str) -> str:
    """Return the HTML that replaces a page whose rendering raised an error."""
    return render_template("failure.html", title=title, cause=cause)


def _render_charts(driver_id: str, context: ReportContext) -> dict[str, str]:
    """Render each chart that has data, by name."""
    charts = {}

    def add_chart(name: str, plot: images.Plot, layout: images.Layout, **options: str) -> None:
        charts[name] = images.render_svg(partial(plot, context, driver_id, **options), layout)

    if len(context["driver_profiles"]) and len(context["safe_area"]):
        add_chart("gg_diagram", visualization.plot_gg_diagram, images.SQUARE)
    if pattern_count := len(context["risk_components"]):
        layout = images.Layout(0.42 * pattern_count, 0.02, 0.02, 0.02, 0.04)
        add_chart("components", visualization.plot_risk_components, layout)
    if pattern_count := context["time_of_day"]["pattern"].nunique():
        layout = images.Layout(0.5 * pattern_count + 0.36, 0.24, 0.24, 0.34, 0.02)
        add_chart("time_of_day", visualization.plot_time_of_day, layout)
    if context["period_scores"]["score"].count() > 1:
        add_chart("monthly_trend", visualization.plot_score_trend, images.LANDSCAPE)
    elif len(context["score_trends"]) > 1:
        add_chart("weekly_trend", visualization.plot_score_trend, images.LANDSCAPE, period="week")
    if len(context["bic_curves"]) > 1:
        add_chart("bic_curve", visualization.plot_bic_curve, images.LANDSCAPE)
    return charts


def _summarize_trips(trips: pd.DataFrame) -> Record | None:
    trips = select_driven_trips(trips)
    if trips.empty:
        return None
    riskiest = trips[trips["risk_index"] > 0].nlargest(_MAX_TRIP_COUNT, "risk_index")
    return {
        "count": len(trips),
        "date_range": get_date_range(trips),
        "sensor_counts": trips["sensor"].value_counts().to_dict(),
        "riskiest": to_records(add_local_time(riskiest, trips)),
    }
