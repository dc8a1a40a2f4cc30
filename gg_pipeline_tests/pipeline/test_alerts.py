"""Alerts on drivers and trackers open once and resolve once."""

import pandas as pd
import pytest

from gg_pipeline.simulation import City, Driver, simulate_driver
from gg_pipeline_tests.data_directories import (
    list_open_alerts,
    run_pipeline,
    run_query,
    write_recording,
)


def write_later_trips(directory, driver_id, boldness, trip_count, delay_days):
    rows = simulate_driver(Driver(driver_id, boldness), City(), trips=trip_count, seed=1)
    rows["timestamp"] += pd.Timedelta(days=delay_days)
    return write_recording(directory, f"{driver_id}/after-{delay_days}.csv", rows)


@pytest.mark.slow
def test_entering_the_high_level_and_falling_silent(gg, published):
    gg(published, "reference", "pin")
    assert list_open_alerts(published) == []
    reckless = write_later_trips(published, "calm-1", 2.2, 12, 7)
    run_pipeline(published)
    assert ("high_risk", "calm-1") in list_open_alerts(published)

    write_later_trips(published, "calm-2", 1.0, 2, 60)
    run_pipeline(published)
    assert ("silent_tracker", "calm-1") in list_open_alerts(published)
    assert gg(published, "status", "--check")[0] == 1

    reckless.unlink()
    write_later_trips(published, "calm-1", 1.0, 2, 60)
    run_pipeline(published)
    assert list_open_alerts(published) == []
    counts = "SELECT count(*) FROM alerts WHERE kind IN ('high_risk', 'silent_tracker')"
    assert run_query(published.warehouse, counts) == [(2,)]
