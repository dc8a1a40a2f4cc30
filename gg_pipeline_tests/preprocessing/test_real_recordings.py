"""Cleaning of the unmodified public recordings."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from gg_pipeline_tests.preprocessing.drives import (
    DEVICE,
    GPS,
    compute_risk,
    read_real_drives,
    run_cleaning,
    select_channels,
    to_raw_rows,
)


@pytest.mark.parametrize("driver", range(1, 6))
def test_quito_keeps_its_moving_seconds_with_plausible_lateral_g(real_data, driver):
    raw = read_real_drives(real_data / "quito" / "recordings" / f"driver-{driver}")
    samples, trips, accounting = run_cleaning(raw)
    assert raw.recorded_at[raw.speed_mps > 0].isin(samples.recorded_at).mean() > 0.97
    assert 0.2 < samples.lateral_g.abs().quantile(0.999) < 0.6
    assert accounting.row_count.sum() == len(raw)
    assert trips.scored_km[trips.sensor == "gps"].sum() > 0.99 * trips.distance_km.sum()
    excluded = accounting.row_count[accounting.outcome == "not_driving"].sum()
    assert excluded <= 0.01 * (raw.speed_mps > 0).sum()
    assert set(trips.utc_offset_s) == {-5 * 3600}


def test_omahas_noisy_accelerometer_is_found_ahead_and_adds_no_risk(real_data):
    raw = read_real_drives(real_data / "omaha")
    result = run_cleaning(raw)
    assert (result.trips.alignment == "aligned").mean() > 0.6
    assert result.trips.accelerometer_lag_s.median() == pytest.approx(-1, abs=0.3)
    assert compute_risk(result.samples) == pytest.approx(
        compute_risk(run_cleaning(select_channels(raw, GPS)).samples), rel=0.05
    )

    raw[DEVICE] = raw[DEVICE].to_numpy() @ Rotation.random(rng=1).as_matrix()
    assert compute_risk(run_cleaning(raw).samples) == pytest.approx(
        compute_risk(result.samples), rel=0.01
    )


def test_chicagos_slow_shuttles_that_log_by_distance_are_driving(real_data):
    traces = pd.read_parquet(real_data / "chicago" / "traces.parquet")
    seconds = traces.seconds + 1e5 * traces.trip  # many shuttles, as one driver
    raw = to_raw_rows(traces.assign(timestamp=pd.to_datetime(seconds, unit="s")))
    samples, _, accounting = run_cleaning(raw)
    assert accounting.row_count[accounting.outcome == "kept"].sum() > 0.97 * len(raw)
    assert raw.recorded_at.isin(samples.recorded_at).mean() > 0.97
    assert np.isfinite(samples.speed_mps).all()
