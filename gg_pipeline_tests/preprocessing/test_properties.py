"""Invariants of `clean_rows` on randomly corrupted input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gg_pipeline.preprocessing import OUTCOMES
from gg_pipeline.schemas.preprocessing import CLEANED_TRIPS
from gg_pipeline.schemas.recordings import CLEANED_ACCELERATIONS
from gg_pipeline_tests.preprocessing.drives import (
    DEVICE,
    GPS,
    POSITION,
    VEHICLE,
    add_noise,
    add_position_noise,
    delay_accelerometer,
    rotate_to_device_frame,
    run_cleaning,
    select_channels,
    simulate_drive,
)

SEEDS = st.integers(0, 2**32 - 1)
INVALID_VALUES = [np.nan, np.inf, -np.inf, 0, -1, 255 / 3.6, 1e30, -1e300, 5, 89.9, 179.9]
CHANNELS = [
    GPS + VEHICLE,
    GPS + DEVICE,
    POSITION + DEVICE[:2],
    GPS,
    POSITION,
    VEHICLE,
    DEVICE,
    ["speed_mps"],
    GPS[2:],
    [],
]


def generate_corrupt_stretch(random):
    """Return part of a drive with gaps, invalid values, clock jitter and duplicate rows."""
    rate_hz = int(random.choice([1, 1, 1, 5]))
    raw = simulate_drive(int(random.integers(3)), rate_hz=rate_hz)
    first = random.integers(len(raw))
    raw = raw[first : first + random.choice([1, 2, 5, 40, 300, 900]) * rate_hz]
    raw = delay_accelerometer(
        add_position_noise(raw, random.choice([0, 0.5, 5])), int(random.integers(-2, 3))
    )
    raw = add_noise(raw, VEHICLE, random.choice([0, 0.02]))
    raw = raw.join(rotate_to_device_frame(raw, np.eye(3))[DEVICE])
    raw = select_channels(raw, CHANNELS[random.integers(len(CHANNELS))])
    for name in raw.columns[1:]:
        corrupted = random.random(len(raw)) < random.choice([0, 0, 0.01, 0.3])
        raw.loc[corrupted, name] = random.choice(INVALID_VALUES, corrupted.sum())
    delay_s = np.cumsum(random.choice([0, 3, 20, 200], len(raw), p=[0.994, 0.002, 0.002, 0.002]))
    delay_s = delay_s + random.uniform(0, random.choice([0, 0.3]), len(raw)) + random.random()
    raw["recorded_at"] += pd.to_timedelta(np.round(delay_s * 1e6), "us").as_unit("us")
    raw = raw[:: random.choice([1, 1, 1, 2, 7])]
    return pd.concat([raw, raw[: random.choice([0, 10])]])


def generate_corrupt_stretches(seed):
    random = np.random.default_rng(seed)
    parts = [generate_corrupt_stretch(random) for _ in range(4)]
    return [
        part.assign(recorded_at=part.recorded_at + pd.Timedelta(days=day))
        for day, part in enumerate(parts)
    ]


def assert_tables_equal(first, second):
    for left, right in zip(first, second, strict=True):
        left, right = (t.astype({"trip_id": "str"}) if "trip_id" in t else t for t in (left, right))
        pd.testing.assert_frame_equal(left, right, check_exact=True)


@given(SEEDS, st.sampled_from([30, 300]))
def test_the_tables_are_well_formed_and_every_row_is_accounted_for(seed, trip_gap_s):
    raw = pd.concat(generate_corrupt_stretches(seed))
    before = raw.copy()
    samples, trips, accounting = run_cleaning(raw, trip_gap_s=trip_gap_s)
    pd.testing.assert_frame_equal(raw, before)
    assert accounting.row_count.sum() == len(raw)
    assert (accounting.row_count > 0).all()
    assert set(accounting.outcome) <= set(OUTCOMES)
    assert (samples.groupby("trip_id").recorded_at.diff().dropna() >= pd.Timedelta(seconds=1)).all()
    assert (samples.recorded_at == samples.recorded_at.dt.floor("s")).all()
    assert samples.lateral_g.isna().equals(samples.longitudinal_g.isna())
    assert not (np.hypot(samples.lateral_g, samples.longitudinal_g) > 1.2).any()
    assert not ((samples.speed_mps < 0) | (samples.speed_mps > 100)).any()
    assert not ((samples.latitude_deg.abs() > 90) | (samples.longitude_deg.abs() > 180)).any()
    assert samples.trip_id.unique().tolist() == trips.trip_id[trips.outcome == "kept"].tolist()


@given(SEEDS)
def test_the_order_of_rows_changes_nothing(seed):
    raw = pd.concat(generate_corrupt_stretches(seed))
    assert_tables_equal(run_cleaning(raw), run_cleaning(raw.sample(frac=1, random_state=seed)))


@given(SEEDS)
def test_a_stretch_is_bit_identical_alone_and_in_a_batch(seed):
    stretches = generate_corrupt_stretches(seed)
    separate_results = zip(*map(run_cleaning, stretches), strict=True)
    assert_tables_equal(
        run_cleaning(pd.concat(stretches)),
        [pd.concat(t, ignore_index=True) for t in separate_results],
    )


def test_a_long_history_is_the_sum_of_its_trips():
    trip = add_noise(add_position_noise(simulate_drive(), 1), VEHICLE, 0.01)
    days = [trip.assign(recorded_at=trip.recorded_at + pd.Timedelta(days=d)) for d in range(150)]
    result, alone = run_cleaning(pd.concat(days)), run_cleaning(trip).samples
    assert result.samples.trip_id.value_counts().tolist() == [len(alone)] * 150
    np.testing.assert_array_equal(result.samples.lateral_g, np.tile(alone.lateral_g, 150))


@pytest.mark.parametrize("rows", [0, 1, 500])
def test_the_columns_and_their_types_do_not_depend_on_the_rows(rows):
    result, full = run_cleaning(simulate_drive()[:rows]), run_cleaning(simulate_drive())
    assert list(result.samples) == CLEANED_ACCELERATIONS.names[1:]
    assert list(result.trips) == CLEANED_TRIPS.names[1:]
    for table, expected in zip(result, full, strict=True):
        assert table.dtypes.astype(str).equals(expected.dtypes.astype(str))
