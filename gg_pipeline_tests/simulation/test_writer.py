"""`write_fleet` writes the fleet and never modifies a file that it did not write."""

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.exceptions import InputError
from gg_pipeline.geodesy import compute_displacement_m
from gg_pipeline.simulation import (
    City,
    Device,
    Driver,
    simulate_driver,
    simulate_fleet,
    write_csv,
    write_fleet,
)
from gg_pipeline_tests import naive_pipeline


def read_directory(directory):
    return {p.relative_to(directory): p.is_file() and p.read_bytes() for p in directory.rglob("*")}


def assert_same_recording(written, recording):
    times = pd.to_datetime(written.timestamp, format="ISO8601", utc=True)
    assert (times == recording.timestamp.reset_index(drop=True)).all()
    for names, error in [(["latitude", "longitude"], 6e-8), (naive_pipeline.AXES, 6e-5)]:
        np.testing.assert_allclose(written[names], recording[names], atol=error, rtol=0)


def test_the_directory_holds_one_file_per_driver_and_local_day(tmp_path):
    written_ids = []
    write_fleet(tmp_path, 2, 12, seed=1, on_driver=written_ids.append, population="three_groups")
    fleet = simulate_fleet(2, 12, seed=1, population="three_groups")
    assert written_ids == list(fleet.drivers.driver_id)
    days = {path: pd.read_csv(path) for path in sorted(tmp_path.glob("recordings/*/*.csv"))}
    for path, rows in days.items():
        assert rows.timestamp.str.fullmatch(path.stem + r"T\d\d:\d\d:\d\d-06:00").all()
    assert_same_recording(pd.concat(days.values(), ignore_index=True), fleet.recordings)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "ratings.csv"), fleet.ratings)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "crashes.csv"), fleet.crashes)
    assert len(naive_pipeline.read_junctions(tmp_path)) == len(fleet.city.junctions)


def test_one_file_can_hold_drivers_at_any_rate_with_gaps(tmp_path):
    device = Device(rate_hz=4, gps_rate_hz=1)
    recordings = [
        simulate_driver(Driver(name), City(), trips=1, seed=0, device=device).assign(driver_id=name)
        for name in "ab"
    ]
    with (tmp_path / "all.csv").open("wb") as file:
        for recording in recordings:
            write_csv(recording, file, header=not file.tell())
    assert_same_recording(pd.read_csv(tmp_path / "all.csv"), pd.concat(recordings))


def test_an_earlier_or_interrupted_simulation_is_replaced_and_nothing_else(tmp_path):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    used, fresh = tmp_path / "used", tmp_path / "fresh"
    write_fleet(used, 4, 0.5, seed=0)
    with pytest.raises(KeyboardInterrupt):
        write_fleet(used, 3, 0.5, seed=2, on_driver=raise_interrupt)
    write_fleet(used, 2, 0.3, seed=1)
    write_fleet(fresh, 2, 0.3, seed=1)
    assert read_directory(used) == read_directory(fresh)
    for unrelated_path in ("settings.toml", "truth/notes.txt", "recordings/driver-01/.DS_Store"):
        (used / unrelated_path).write_text("mine")
    before = read_directory(used)
    write_fleet(used, 2, 0.3, seed=1)
    assert read_directory(used) == before


@pytest.mark.parametrize("simulated_before", [False, True])
@pytest.mark.parametrize(
    "user_file",
    ["recordings/driver-01/x.gpx", "roads/streets.geojson", "crashes.csv", "ratings.csv"],
)
def test_a_directory_with_user_input_is_not_modified(tmp_path, user_file, simulated_before):
    if simulated_before:
        write_fleet(tmp_path, 1, 0.1, seed=0)
    (tmp_path / user_file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / user_file).write_text("mine")
    before = read_directory(tmp_path)
    with pytest.raises(InputError, match=user_file):
        write_fleet(tmp_path, 1, 0.1, seed=1)
    assert read_directory(tmp_path) == before


def test_invalid_arguments_raise_before_anything_is_removed(tmp_path):
    write_fleet(tmp_path, 1, 0.1, seed=0)
    before = read_directory(tmp_path)
    for directory, drivers, hours in [
        (tmp_path, 0, 1),
        (tmp_path, 1, -1),
        (tmp_path / "crashes.csv", 1, 1),
    ]:
        with pytest.raises(InputError):
            write_fleet(directory, drivers, hours, seed=0)
    assert read_directory(tmp_path) == before


@pytest.mark.slow
def test_the_naive_pipeline_recovers_the_ground_truth(tmp_path):
    write_fleet(tmp_path, 12, 3, seed=0, population="three_groups")
    scores, hotspots = naive_pipeline.run_naive_pipeline(tmp_path)
    assert list(scores.risk_level) == list(pd.read_csv(tmp_path / "truth/drivers.csv").risk_level)
    for hotspot in pd.read_csv(tmp_path / "truth/hotspots.csv").dropna().itertuples():
        found = hotspots[
            (hotspots.driver_id == hotspot.driver_id) & (hotspots.pattern == hotspot.pattern)
        ]
        displacement_m = compute_displacement_m(
            hotspot.latitude_deg, hotspot.longitude_deg, found.latitude_deg, found.longitude_deg
        )
        assert np.hypot(*displacement_m).min() < 35, hotspot
