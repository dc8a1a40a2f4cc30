"""Which drivers the fleet page lists as needing attention, and why."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta

from gg_pipeline.reports.context import ReportContext
from gg_pipeline.reports.formatting import format_date_range, format_number, format_percent
from gg_pipeline.reports.rendering import Record, to_records

LOW_SCORE, REFORMED_SCORE = 50, 75
MIN_SPEEDING_SHARE, _MIN_KNOWN_LIMIT_KM = 0.1, 20
_KINDS_DERIVED_FROM_TABLES = ("high_risk", "stale_driver")


def list_attention(
    context: ReportContext, ranking: list[Record], last_date: date | None
) -> list[Record]:
    """Return the records that have `reasons`: the most reasons first, then the lowest score.

    Args:
        context: The fleet's tables.
        ranking: The rows of `build_ranking`.
        last_date: The local date of the fleet's latest trip. A change in a recent score that ended
            more than `recent_days` before it is no longer a reason.
    """
    alerts = context["alerts"]
    alerts = alerts[alerts["resolved_at"].isna() & ~alerts["kind"].isin(_KINDS_DERIVED_FROM_TABLES)]
    messages = defaultdict(list)
    for alert in to_records(alerts):
        messages[alert["driver_id"]].append(alert["message"])
    cutoff = (last_date or date.max) - timedelta(days=context.settings.risk.recent_days)
    records = [
        row | {"reasons": reasons}
        for row in ranking
        if (reasons := [*_find_reasons(row, cutoff), *messages[row["driver_id"]]])
    ]
    return sorted(
        records, key=lambda row: (-len(row["reasons"]), row["recent_score"] or row["score"] or 0)
    )


def _find_reasons(row: Record, cutoff: date) -> Iterator[str]:
    if row["stale"]:
        yield f"Results are out of date: {row['reason']}"
    elif row["status"] == "failed":
        yield f"Could not be assessed: {row['reason']}"
    recent_score = row["recent_score"]
    if row["risk_level"] == "high" and (recent_score or 0) < REFORMED_SCORE:
        yield f"At the high risk level, with {format_number(row['score'])} for all driving."
    elif recent_score and row["recent_to"] >= cutoff and row["recent_score_high"] < LOW_SCORE:
        yield "Recently more than twice as risky as calm drivers."
    if row["recent_change"] == "worse" and row["recent_to"] >= cutoff:
        before, after = format_number(row["previous_score"]), format_number(recent_score)
        dates = format_date_range(row["recent_from"], row["recent_to"])
        yield f"Fell from {before} to {after} in {dates}."
    is_measured = (row["known_limit_km"] or 0) >= _MIN_KNOWN_LIMIT_KM
    if is_measured and row["speeding_share"] >= MIN_SPEEDING_SHARE:
        yield f"Speeding on {format_percent(row['speeding_share'])} of the distance with a limit."
