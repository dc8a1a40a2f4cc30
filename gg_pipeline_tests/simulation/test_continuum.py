"""The continuum population, and the driver parameters that it uses."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gg_pipeline.exceptions import InputError
from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.simulation import (
    FIRST_DAY,
    City,
    Device,
    Driver,
    cast,
    simulate_dated_crashes,
    simulate_driver,
    simulate_fleet,
    simulate_truth,
    write_fleet,
)

CITY = City()


def simulate_motion_and_truth(trips=8, **parameters):
    driver = Driver("a", **parameters)
    rows = simulate_driver(driver, CITY, trips=trips, seed=0, device=Device.perfect())
    return rows, simulate_truth(driver, CITY, trips=trips, seed=0)


def test_boldness_is_log_normal_and_mileage_is_unequal():
    drivers = cast(500, 0, "continuum")
    assert stats.normaltest(np.log([driver.boldness for driver in drivers])).pvalue > 0.01
    mileage = np.array([driver.mileage_factor for driver in drivers])
    assert mileage.mean() == pytest.approx(1)
    assert np.quantile(mileage, 0.95) > 10 * np.quantile(mileage, 0.05)
    assert {np.sign(driver.monthly_change) for driver in drivers} == {-1, 0, 1}


def test_an_unknown_population_raises():
    with pytest.raises(InputError, match="population"):
        cast(3, 0, "two_groups")


def test_every_driver_spans_the_same_months_with_the_requested_mean_hours():
    trips = simulate_fleet(8, 6, 0, population="continuum").truth.trips
    assert trips.duration_s.sum() / 8 / 3600 == pytest.approx(6, rel=0.1)
    last_days = trips.groupby("driver_id").started_at.max().dt.date
    assert last_days.between(FIRST_DAY + timedelta(weeks=13), FIRST_DAY + timedelta(weeks=19)).all()


def test_the_written_continuum_has_dated_crashes_and_its_events(tmp_path):
    write_fleet(tmp_path, 6, 2, 0, population="continuum")
    fleet = simulate_fleet(6, 2, 0, population="continuum")
    crashes, events = (pd.read_csv(tmp_path / name) for name in ("crashes.csv", "truth/events.csv"))
    assert not crashes.empty
    assert not events.empty
    assert list(crashes.date) == [str(day) for day in fleet.dated_crashes.date]
    np.testing.assert_allclose(events.latitude_deg, fleet.truth.events.latitude_deg, atol=1e-7)


def test_monthly_change_compounds_from_its_start_date():
    start = FIRST_DAY + timedelta(weeks=4)
    driver = Driver("a", monthly_change=0.05, drift_from=start, trip_spread=0, trips_per_week=0.5)
    trips = simulate_truth(driver, CITY, weeks=30, seed=0).trips
    months = np.array([max((day - start).days, 0) / 30.4375 for day in trips.started_at.dt.date])
    assert len(trips) == 15
    assert months.max() > 5
    np.testing.assert_allclose(trips.boldness, 1.05**months)


def test_day_spread_is_shared_by_the_trips_of_one_day():
    driver = Driver("a", day_spread=0.1, trip_spread=0, trips_per_week=14)
    trips = simulate_truth(driver, CITY, trips=100, seed=0).trips
    by_day = np.log(trips.boldness).groupby(trips.started_at.dt.date)
    assert (by_day.nunique() == 1).all()
    assert by_day.first().std() == pytest.approx(0.1, rel=0.25)


def test_twins_differ_in_lateral_acceleration_on_the_winding_and_the_straight_road():
    winding, straight = (
        simulate_motion_and_truth(**{share: 1})[0].query("speed_limit_kmh == 70")
        for share in ("winding_share", "straight_share")
    )
    assert winding.speed_kmh.sum() == pytest.approx(straight.speed_kmh.sum(), rel=0.1)
    assert winding.lateral_g.std() > 3 * straight.lateral_g.std()


def test_planted_events_are_in_the_recording_at_their_time_and_position():
    rows, truth = simulate_motion_and_truth(hard_events_per_trip=3)
    events = truth.events.merge(rows, left_on="peak_at", right_on="timestamp")
    assert len(events) == len(truth.events) > 15
    assert events.pattern.nunique() == 4
    direction = events.pattern.astype(object).map(
        {"acceleration": 1j, "braking": -1j, "left_cornering": 1, "right_cornering": -1}
    )
    aligned_g = ((events.lateral_g + 1j * events.longitudinal_g) / direction).to_numpy(complex)
    assert aligned_g.real.min() > 0.35
    assert np.abs(aligned_g.imag).max() < 0.1
    positions = events[["latitude_deg", "longitude_deg", "latitude", "longitude"]].to_numpy().T
    assert np.hypot(*compute_displacement_m(*positions)).max() < 0.01


def test_planted_speeding_matches_the_recording():
    rows, truth = simulate_motion_and_truth(speeding_share=0.4, motorway_share=0.5)
    over_limit_km = rows.query("speed_kmh > speed_limit_kmh + 5").speed_kmh.sum() / 3600
    assert 0.9 * over_limit_km < truth.speeding.distance_km.sum() <= over_limit_km
    assert over_limit_km / truth.trips.distance_km.sum() == pytest.approx(0.35, abs=0.12)


def test_a_bold_driver_with_no_speeding_share_never_exceeds_the_limit():
    rows, truth = simulate_motion_and_truth(boldness=2, speeding_share=0, motorway_share=0.3)
    assert (rows.speed_kmh - rows.speed_limit_kmh).max() < 5
    assert truth.speeding.empty


@pytest.mark.parametrize("exponent", [0, 3])
def test_dated_crashes_follow_distance_and_the_boldness_exponent(exponent):
    started_at = pd.to_datetime(["2023-03-06 23:30", "2023-04-01 08:00"]).tz_localize(CITY.timezone)
    trips = pd.DataFrame(
        {"driver_id": ["a", "b"], "started_at": started_at, "distance_km": [4e3, 2e3]}
    ).assign(boldness=[1, 2])
    crashes = simulate_dated_crashes(trips, 0, crashes_per_1000_km=500, boldness_exponent=exponent)
    counts = crashes.value_counts(["driver_id", "date"]).sort_index()
    assert [str(day) for _, day in counts.index] == ["2023-03-06", "2023-04-01"]
    assert list(counts) == pytest.approx([2000, 1000 * 2**exponent], rel=0.1)
