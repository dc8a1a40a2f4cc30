"""What remains of a trip once `retention_days` has deleted its rows."""

from dataclasses import replace

from gg_pipeline.schemas import classification, events, preprocessing, speeding, summaries
from gg_pipeline.schemas.table import Table

ARCHIVES = {
    table: replace(
        table,
        name=f"expired_{table.name}",
        description=f"The rows of `{table.name}` for expired trips, without positions.",
        is_irreplaceable=True,
    )
    for table in (
        preprocessing.CLEANED_TRIPS,
        summaries.TRIP_PROFILES,
        summaries.RISKY_SAMPLES,
        summaries.TRIP_CALIBRATIONS,
        events.MANOEUVRES,
        speeding.SPEEDING_EPISODES,
        speeding.LIMIT_COVERAGE,
        classification.TRIP_ACCELERATIONS,
        classification.TRIP_VIOLATIONS,
    )
}
EXPIRED_TRIPS = ARCHIVES[preprocessing.CLEANED_TRIPS]


def include_archives(*tables: Table) -> tuple[Table, ...]:
    """Return `tables` and their archives. A stage that declares both reads them as one table."""
    return (*tables, *(ARCHIVES[table] for table in tables))
