"""The fleet page's ranking and group summaries, for all driving and for each month."""

from collections import defaultdict
from datetime import date

import pandas as pd

from gg_pipeline.reports.context import ReportContext
from gg_pipeline.reports.formatting import format_number, format_percent
from gg_pipeline.reports.rendering import Record, to_records
from gg_pipeline.risk import rank_drivers

ALL_DRIVING = "all"
"""The key of the period that is not a month."""


def build_ranking(context: ReportContext) -> pd.DataFrame:
    """Return one row per driver with all that the page shows, by rank, the unscored last."""
    ranking = context["driver_status"]
    for rows in (
        rank_drivers(context["scores"]),
        context["drivers"][["driver_id", "name", "group"]],
        context["driver_features"][["driver_id", "distance_km", "seconds"]],
        context["driving_styles"][["driver_id", "style", "validated"]],
        context["driver_speeding"][["driver_id", "known_limit_km", "speeding_share"]],
        context["period_scores"].groupby("driver_id", as_index=False)[["harsh_events"]].sum(),
    ):
        ranking = ranking.merge(rows, "left", "driver_id")
    return ranking.sort_values(["rank", "driver_id"], ignore_index=True)


def rank_periods(context: ReportContext, ranking: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the ranking of `ALL_DRIVING`, then that of each month by ISO date, newest first."""
    months = context["period_scores"].merge(ranking[["driver_id", "group"]])
    months = months.assign(risk_index=months["relative_risk"]).dropna(subset="score")
    rankings = {str(month): rank_drivers(rows) for month, rows in months.groupby("month")}
    return {ALL_DRIVING: ranking, **dict(reversed(rankings.items()))}


def get_period_names(rankings: dict[str, pd.DataFrame]) -> dict[str, str]:
    """Return the display name of each period of `rank_periods`."""
    return {
        key: "All driving" if key == ALL_DRIVING else f"{date.fromisoformat(key):%B %Y}"
        for key in rankings
    }


def format_period_cells(rankings: dict[str, pd.DataFrame]) -> dict[str, dict[str, list[str]]]:
    """Return the text of the cells that the month filter replaces, by driver and then by period.

    The order is rank, score, the two ends of its interval, harsh events, speeding and distance.
    """
    numbers = ["rank", "score", "score_low", "score_high", "harsh_events"]
    cells: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for key, ranking in rankings.items():
        for row in to_records(ranking[["driver_id", *numbers, "speeding_share", "distance_km"]]):
            cells[row["driver_id"]][key] = [
                *(format_number(row[name]) for name in numbers),
                format_percent(row["speeding_share"]),
                format_number(row["distance_km"]),
            ]
    return cells


def summarize_groups(rankings: dict[str, pd.DataFrame]) -> list[Record]:
    """Return one record per period and group of `drivers.csv`, or none if there are no groups."""
    if not rankings[ALL_DRIVING]["group"].count():
        return []
    summaries = []
    for key, ranking in rankings.items():
        summary = ranking.groupby("group", as_index=False, dropna=False).agg(
            driver_count=("driver_id", "size"),
            median_score=("score", "median"),
            min_score=("score", "min"),
            harsh_events=("harsh_events", "sum"),
            distance_km=("distance_km", "sum"),
        )
        summaries += to_records(summary.assign(period=key))
    return summaries
