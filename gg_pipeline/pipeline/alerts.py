"""Raise and resolve alerts."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

Alert = dict[str, Any]
RUN_FAILED = "run_failed"
_KEY_COLUMNS = ("kind", "driver_id", "subject")


def update_alerts(
    alerts: Iterable[Alert], conditions: Iterable[Mapping[str, Any]], now: datetime
) -> list[Alert]:
    """Return `alerts` with exactly one open alert for each of `conditions`, and no other open."""
    messages = {tuple(row.get(c) for c in _KEY_COLUMNS): row["message"] for row in conditions}
    updated = []
    for alert in alerts:
        key = tuple(alert[column] for column in _KEY_COLUMNS)
        if alert["resolved_at"]:
            updated.append(alert)
        elif key in messages:
            updated.append(alert | {"message": messages.pop(key)})
        else:
            updated.append(alert | {"resolved_at": now})
    return updated + [
        dict(zip(_KEY_COLUMNS, key, strict=True), message=message, raised_at=now, resolved_at=None)
        for key, message in messages.items()
    ]


def set_run_failure(alerts: list[Alert], message: str | None, now: datetime) -> list[Alert]:
    """Return `alerts` with the failed run's alert open with `message`, or resolved for None."""
    conditions = [row for row in alerts if row["kind"] != RUN_FAILED and not row["resolved_at"]]
    if message is not None:
        conditions.append({"kind": RUN_FAILED, "message": message})
    return update_alerts(alerts, conditions, now)
