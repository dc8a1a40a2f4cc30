"""The stage that watches for rising risk and for trackers that have gone silent."""

import pandas as pd

from gg_pipeline.pipeline.stage import Stage, StageOutputs
from gg_pipeline.pipeline.stage_inputs import StageInputs
from gg_pipeline.schemas.assignment import VEHICLE_PREFIX
from gg_pipeline.schemas.operations import PARSED_FILE_ROWS, declare_alert_conditions
from gg_pipeline.schemas.scores import SCORE_TRENDS
from gg_pipeline.schemas.trips import TRIPS

_ALERT_CONDITIONS = declare_alert_conditions("monitoring")
_OPEN_WEEK_COUNT = 4
"""A trend's alert stays open for this many of the driver's weeks of driving."""
_TREND_MESSAGES = {
    "sudden_rise": "Risk rose suddenly in the week of {week}.",
    "slow_drift": "Risk has been rising for weeks, as of the week of {week}.",
}
_MIN_SILENT_DAYS, _MIN_ACTIVE_DAYS, _USUAL_GAP_FACTOR = 7, 5, 3


def monitor_drivers(inputs: StageInputs) -> StageOutputs:
    """Find drivers whose risk is rising, and trackers that have stopped reporting."""
    weeks = inputs.read_frame(SCORE_TRENDS).groupby("driver_id").tail(_OPEN_WEEK_COUNT)
    flagged = weeks.dropna(subset="alert").drop_duplicates(["driver_id", "alert"], keep="last")
    conditions = [
        {"kind": kind, "driver_id": driver_id, "message": _TREND_MESSAGES[kind].format(week=week)}
        for driver_id, kind, week in flagged[["driver_id", "alert", "week"]].to_numpy()
    ]
    for owner, last_at in _find_silent_trackers(inputs).items():
        is_vehicle = owner.startswith(VEHICLE_PREFIX)
        name = owner.removeprefix(VEHICLE_PREFIX)
        conditions.append(
            {
                "kind": "silent_tracker",
                "subject" if is_vehicle else "driver_id": name,
                "message": f"The tracker of {'vehicle' if is_vehicle else 'driver'} {name!r} has "
                f"sent nothing since {last_at:%Y-%m-%d}, while others have.",
            }
        )
    return {_ALERT_CONDITIONS.name: conditions}


def _find_silent_trackers(inputs: StageInputs) -> dict[str, pd.Timestamp]:
    """Return the last row's time for each tracker that is silent for much longer than it ever is.

    Silence is measured up to the fleet's latest trip, so that an old data set raises no alert.
    """
    last_at = inputs.read_frame(PARSED_FILE_ROWS).groupby("driver_id")["last_at"].max()
    columns = ["driver_id", "vehicle_id", "started_at", "is_time_known"]
    trips = inputs.read(TRIPS).select(columns).to_pandas()
    trips = trips[trips["is_time_known"] & (trips["started_at"] <= pd.Timestamp.now("UTC"))]
    vehicles = VEHICLE_PREFIX + trips["vehicle_id"]
    owners = vehicles.where(vehicles.isin(last_at.index), trips["driver_id"])
    days = pd.DataFrame({"owner": owners, "day": trips["started_at"].dt.floor("D")})
    days = days.drop_duplicates().sort_values(["owner", "day"])
    gaps = days.groupby("owner")["day"].diff().dt.days.groupby(days["owner"])
    limit_days = (_USUAL_GAP_FACTOR * gaps.quantile(0.9)).clip(lower=_MIN_SILENT_DAYS)
    limit_days = limit_days[gaps.size() >= _MIN_ACTIVE_DAYS]
    if limit_days.empty:
        return {}
    last_at = last_at.reindex(limit_days.index)
    is_silent = (trips["started_at"].max() - last_at).dt.days > limit_days
    return {str(owner): time for owner, time in last_at[is_silent].items()}


MONITOR_DRIVERS = Stage(
    monitor_drivers,
    version=1,
    group="results",
    inputs=(SCORE_TRENDS, TRIPS, PARSED_FILE_ROWS),
    outputs=(_ALERT_CONDITIONS,),
)
