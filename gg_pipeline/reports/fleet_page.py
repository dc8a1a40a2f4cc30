"""The fleet's page. Only its lists of drivers and of groups grow with the fleet."""

from collections.abc import Collection
from functools import partial

import pandas as pd

from gg_pipeline import visualization
from gg_pipeline.reports import images, ranking
from gg_pipeline.reports.attention import list_attention
from gg_pipeline.reports.context import ReportContext
from gg_pipeline.reports.locations import render_maps
from gg_pipeline.reports.rendering import Record, render_template, to_records, to_single_record
from gg_pipeline.reports.trips import get_date_range, select_driven_trips
from gg_pipeline.schemas.classification import STYLES
from gg_pipeline.visualization.driver_plots import compute_component_shares, sample_evenly
from gg_pipeline.visualization.gg_diagrams import compute_rectangle_miss_share
from gg_pipeline.visualization.hotspots import select_displayed_hotspots, to_markers
from gg_pipeline.visualization.map_layers import MapLayers

FLEET_PAGE_TABLES = (
    "alerts", "claims_lift", "claims_validation", "crash_validation", "crashes", "driver_features",
    "driver_gmms", "driver_profiles", "driver_speeding", "driver_status", "drivers",
    "driving_styles", "fleet_hotspots", "group_silhouettes", "hotspots", "notices", "period_scores",
    "rater_agreement", "recording_files", "risk_components", "risk_groups", "road_segments",
    "row_accounting", "safe_area", "score_repeatability", "scores", "speed_bands",
    "style_agreement", "style_class_metrics", "style_confusions", "style_model_tests",
    "style_models", "style_selection", "trip_ends", "trip_paths", "trips",
)  # fmt: skip
KEY_CHART_TABLES = (
    "crashes",
    "driver_features",
    "driver_gmms",
    "driver_profiles",
    "safe_area",
    "scores",
)
_MAX_PROBLEM_COUNT = 20
# Chart name to its plot function, its layout and the tables that must have rows.
_CHARTS: dict[str, tuple[images.Plot, images.Layout, list[str]]] = {
    "safe_area": (visualization.plot_safe_area, images.SQUARE, ["safe_area", "driver_profiles"]),
    "centroids": (visualization.plot_centroids, images.SQUARE, ["driver_gmms"]),
    "groups": (visualization.plot_risk_groups, images.LANDSCAPE, ["scores"]),
    "silhouettes": (visualization.plot_silhouettes, images.Layout(1.9), ["group_silhouettes"]),
    "speeds": (visualization.plot_speed_distribution, images.LANDSCAPE, ["scores", "speed_bands"]),
    "crashes": (visualization.plot_crash_scores, images.LANDSCAPE, ["scores", "crashes"]),
    "lift": (visualization.plot_claims_lift, images.LANDSCAPE, ["claims_lift"]),
}


def render_fleet_page(context: ReportContext) -> str:
    """Return the fleet's page as HTML. `context` holds the `FLEET_PAGE_TABLES`."""
    drivers = ranking.build_ranking(context)
    records, rankings = to_records(drivers), ranking.rank_periods(context, drivers)
    date_range = get_date_range(select_driven_trips(context["trips"]))
    hotspots, layers = select_displayed_hotspots(context, None), MapLayers.from_results(context)
    charts = {name: images.render_svg(*chart) for name, chart in _select_charts(context).items()}
    return render_template(
        "fleet.html",
        context=context,
        date_range=date_range,
        totals=_compute_totals(drivers),
        attention=list_attention(context, records, date_range[1] if date_range else None),
        ranking=records,
        period_names=ranking.get_period_names(rankings),
        period_cells=ranking.format_period_cells(rankings),
        group_names=sorted(drivers["group"].dropna().unique(), key=str.casefold),
        group_summaries=ranking.summarize_groups(rankings),
        charts=charts,
        miss_share=compute_rectangle_miss_share(context) if "safe_area" in charts else None,
        risk_groups=to_records(context["risk_groups"].sort_values("risk_index")),
        components=_summarize_components(context, drivers),
        centroids=_summarize_centroids(context["driver_gmms"]),
        hotspots=to_records(hotspots.dropna(subset="label")),
        unlisted_hotspot_count=hotspots["label"].isna().sum(),
        private_hotspot_count=len(context["fleet_hotspots"]) - len(hotspots),
        maps=render_maps(to_markers(hotspots), layers),
        attribution=layers.attribution,
        crash_check=to_single_record(context["crash_validation"]),
        claims={row["model"]: row for row in to_records(context["claims_validation"])},
        repeatability=to_single_record(context["score_repeatability"]),
        styles=_summarize_styles(context),
        quality=_summarize_quality(context),
    )


def render_key_charts(context: ReportContext) -> dict[str, bytes]:
    """Return small PNGs by name, for Dagster's UI. They hold no driver id and no position."""
    charts = _select_charts(context, ("safe_area", "groups", "crashes"))
    return {name: images.render_png(*chart) for name, chart in charts.items()}


def _select_charts(
    context: ReportContext, names: Collection[str] = _CHARTS
) -> dict[str, tuple[images.Plot, images.Layout]]:
    return {
        name: (partial(plot, context), layout)
        for name, (plot, layout, table_names) in _CHARTS.items()
        if name in names and all(len(context[table_name]) for table_name in table_names)
    }


def _compute_totals(drivers: pd.DataFrame) -> Record:
    scores = drivers["score"].dropna()
    return {
        "scored_count": len(scores),
        "provisional_count": (drivers["status"] == "provisional").sum(),
        "median_score": scores.median() if len(scores) else None,
        "high_risk_count": (drivers["risk_level"] == "high").sum(),
        "distance_km": drivers["distance_km"].sum(),
        "hours": drivers["seconds"].sum() / 3600,
        "reference_id": next(iter(drivers["reference_id"].dropna()), None),
        "has_unvalidated_styles": drivers["validated"].eq(False).any(),
    }


def _summarize_components(context: ReportContext, drivers: pd.DataFrame) -> Record:
    """Return the data of Fig. 12: each level's mean, and an even sample of the drivers."""
    shares = compute_component_shares(context)
    rows = shares.reset_index().merge(drivers[["driver_id", "name", "risk_level"]])
    means = rows.groupby("risk_level", sort=False)[list(shares.columns)].mean()
    return {
        "levels": to_records(means.reset_index()),
        "drivers": to_records(sample_evenly(rows)),
        "driver_count": len(rows),
    }


def _summarize_centroids(components: pd.DataFrame) -> Record:
    magnitudes_g = components[["lateral_g", "longitudinal_g"]].abs()
    has_variance = len(magnitudes_g) > 2 and (magnitudes_g.nunique() > 1).all()
    correlation = magnitudes_g.corr().iloc[0, 1] if has_variance else None
    return {"count": len(magnitudes_g), "correlation": correlation}


def _summarize_styles(context: ReportContext) -> Record:
    def select_nested(table_name: str) -> pd.DataFrame:
        return context[table_name][context[table_name]["protocol"] == "nested"]

    def index_records(frame: pd.DataFrame, *key: str) -> dict[tuple[str, ...], Record]:
        return {tuple(row[name] for name in key): row for row in to_records(frame)}

    counts = context["driving_styles"]["style"].value_counts()
    return {
        "counts": {style: int(counts.get(style, 0)) for style in STYLES},
        "note": next(iter(context["driving_styles"]["note"].dropna()), None),
        "agreement": index_records(context["style_agreement"], "style", "risk_level"),
        "selection": to_single_record(context["style_selection"]),
        "raters": to_single_record(context["rater_agreement"]),
        "models": to_records(
            select_nested("style_models").sort_values("accuracy", ascending=False)
        ),
        "by_protocol": index_records(context["style_models"], "protocol", "model"),
        "classes": index_records(select_nested("style_class_metrics"), "model", "label"),
        "confusions": index_records(
            select_nested("style_confusions"), "model", "label", "predicted"
        ),
        "tests": to_records(select_nested("style_model_tests")),
    }


def _summarize_quality(context: ReportContext) -> Record:
    files, notices = context["recording_files"], context["notices"]
    is_rejected = files["status"] == "rejected"
    flagged = pd.concat([files[is_rejected], files[~is_rejected & files["reason"].notna()]])
    outcomes = context["row_accounting"].groupby("outcome", as_index=False)
    accounting = outcomes.agg(row_count=("row_count", "sum"), meaning=("meaning", "first"))
    return {
        "file_count": len(files),
        "rejected_count": int(is_rejected.sum()),
        "flagged_files": to_records(flagged.head(_MAX_PROBLEM_COUNT)),
        "notices": to_records(notices.head(_MAX_PROBLEM_COUNT)),
        "unlisted_count": sum(len(rows[_MAX_PROBLEM_COUNT:]) for rows in (flagged, notices)),
        "accounting": to_records(accounting.sort_values("row_count", ascending=False)),
    }
