"""Risky seconds, and the events that they form."""

import numpy as np
import pandas as pd
import pytest

from gg_pipeline import risk
from gg_pipeline.schemas.events import TRACE_MARGIN_S
from gg_pipeline_tests.risk.fleets import (
    SETTINGS,
    assess,
    build_samples,
    join_samples,
    simulate_point_fleet,
)


def detect_planted_events(points_by_second):
    """Return the events of two trips of 100 s, whose speed is the second's number."""
    points_g = np.zeros((200, 2))
    points_g[list(points_by_second)] = list(points_by_second.values())
    samples = join_samples({"a": build_samples(points_g, 100, np.arange(200))})
    risky = samples[points_g.any(axis=1)].astype({"driver_id": "str", "trip_id": "str"})
    return risk.detect_events(samples, risky, risk.Thresholds.from_settings(SETTINGS), harsh_g=0.4)


def test_events_join_across_two_seconds_and_never_across_trips():
    mild, harsh = (0, -0.25), (0.3, -0.4)
    events = detect_planted_events({20: mild, 23: harsh, 27: mild, 99: mild, 100: (0, 0.5)})
    assert events["duration_s"].tolist() == [4, 1, 1, 1]
    assert events["peak_g"].tolist() == pytest.approx([0.5, 0.25, 0.25, 0.5])
    assert events["severity"].tolist() == ["harsh", "mild", "mild", "harsh"]
    assert events["pattern"].tolist() == ["left_turn_braking", "braking", "braking", "acceleration"]


def test_a_harsh_event_has_the_speeds_around_it_within_its_trip():
    events = detect_planted_events({30: (0, -0.5), 31: (0, -0.5), 60: (0, 0.2), 101: (0, 0.5)})
    first, mild, early = events["speed_trace_mps"].tolist()
    assert first == list(range(30 - TRACE_MARGIN_S, 32 + TRACE_MARGIN_S))
    assert mild is pd.NA
    assert early == [None] * (TRACE_MARGIN_S - 1) + list(range(100, 102 + TRACE_MARGIN_S))


@pytest.mark.parametrize("safe_share", [0.9, 0.98])
def test_expired_trips_follow_a_new_safe_area_as_their_samples_would(safe_share):
    fleet = simulate_point_fleet([1, 1.2, 1.5])
    before = assess(fleet)
    expected = assess(fleet, SETTINGS.model_copy(update={"safe_share": safe_share}))
    updated = risk.reclassify_risky_samples(
        before.trip_profiles, before.risky_samples, expected.area
    )
    found, expected = (
        np.hypot(rows["lateral_g"], rows["longitudinal_g"])
        .groupby([rows["driver_id"], rows["trip_id"]])
        .agg(["size", "sum"])
        for rows in (updated, expected.risky_samples)
    )
    pd.testing.assert_frame_equal(found, expected, rtol=0.005)
