"""Post new alerts to the user's webhook."""

import json
import logging
import threading
import urllib.request
from typing import Any

from gg_pipeline.hashing import hash_values
from gg_pipeline.schemas.operations import ALERT_DELIVERIES, ALERTS
from gg_pipeline.storage.store import Store

logger = logging.getLogger(__name__)
TIMEOUT_S = 10


def deliver_alerts(store: Store, url: str | None) -> None:
    """Post the published alerts that have not been delivered to `url`, in one request.

    A failure is logged, and the next run tries again. Without `url`, resolved alerts are marked
    as delivered, so that setting it later does not post the whole history.
    """
    delivered = set(store.read(ALERT_DELIVERIES)["alert_id"].to_pylist())
    pending = {
        alert_id: alert
        for alert in store.open_published().read_records(ALERTS)
        if (alert_id := _hash_alert(alert)) not in delivered and (url or alert["resolved_at"])
    }
    if not pending:
        return
    if url and (failure := _post_json(url, {"alerts": list(pending.values())})):
        logger.warning("Could not post alerts to webhook_url (%s). The next run retries.", failure)
        return
    store.write(ALERT_DELIVERIES, [{"alert_id": each} for each in {*delivered, *pending}])
    store.commit()


def _hash_alert(alert: dict[str, Any]) -> str:
    return hash_values([str(alert[column]) for column in ALERTS.key])


def _post_json(url: str, document: dict[str, Any]) -> str | None:
    """Return why the request failed, or None. It follows no redirect and uses no proxy."""
    body = json.dumps(document, default=lambda moment: moment.isoformat()).encode()
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    outcomes: list[str | None] = [f"no response within {TIMEOUT_S} s"]

    def send_request() -> None:
        try:
            request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
            with opener.open(request, timeout=TIMEOUT_S) as response:
                outcomes.append(None if response.status // 100 == 2 else f"HTTP {response.status}")
        except Exception as error:
            outcomes.append(f"{type(error).__name__}: {getattr(error, 'reason', '')}")

    # The socket's timeout applies to each read, so a thread bounds the request as a whole.
    thread = threading.Thread(target=send_request, daemon=True)
    thread.start()
    thread.join(TIMEOUT_S)
    return outcomes[-1]
