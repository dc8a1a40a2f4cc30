"""Each recording fault leaves the risk index and the distance nearly as they were."""

import shutil

import numpy as np
import pandas as pd
import pytest

from gg_pipeline.simulation import City, Driver, simulate_driver
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline_tests.data_directories import run_pipeline, run_query
from gg_pipeline_tests.preprocessing import faults
from gg_pipeline_tests.preprocessing.drives import (
    build_recording,
    count_outcomes,
    run_cleaning,
    select_channels,
    to_raw_rows,
)
from gg_pipeline_tests.risk.fleets import assess, clean_raw_rows

_RESULTS = (
    "SELECT driver_id, risk_index, distance_km FROM scores JOIN driver_features USING (driver_id)"
)

_KNOWN_LIMITS = dict.fromkeys(
    (faults.hold_speed, faults.use_compass_heading),
    pytest.mark.xfail(reason="Real positions overstate the risk: docs/cleaning.md", strict=True),
)


def measure_omaha_faults(directory):
    """Return each fault's risk index and distance, as ratios to those of the clean drives."""
    rows = faults.read_gps_drives(directory / "omaha")
    quarters = np.array_split(rows.index, 4)
    fleet = {str(index): [rows.loc[part]] for index, part in enumerate(quarters)}
    variants = {"clean": [rows]} | {fault.__name__: fault(rows) for fault in faults.FAULTS}
    fleet, variants = (
        {name: clean_raw_rows(faults.convert_to_raw_rows(files)) for name, files in each.items()}
        for each in (fleet, variants)
    )
    result = assess(dict(sorted(variants.items())), reference=assess(fleet).reference)
    table = result.scores.merge(result.driver_features).set_index("driver_id")
    table = table[["risk_index", "distance_km"]]
    return (table / table.loc["clean"]).reindex([fault.__name__ for fault in faults.FAULTS])


@pytest.fixture(scope="module")
def omaha_ratios(real_data):
    return measure_omaha_faults(real_data)


def test_faults_on_real_drives_keep_the_distance(omaha_ratios):
    assert omaha_ratios["distance_km"].tolist() == pytest.approx([1] * len(faults.FAULTS), abs=0.05)


@pytest.mark.parametrize(
    "name",
    [pytest.param(f.__name__, marks=_KNOWN_LIMITS.get(f, ())) for f in faults.FAULTS],
)
def test_a_fault_on_real_drives_keeps_the_risk_index(omaha_ratios, name):
    assert omaha_ratios.loc[name, "risk_index"] == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_the_example_faults_through_the_whole_pipeline(gg, real_data, tmp_path):
    if not (cases := real_data.parent / "cases" / "drives").is_dir():
        pytest.skip(f"no example faults at {cases}")
    directory = DataDirectory(tmp_path / "data")
    shutil.copytree(cases / "recordings", directory.recordings, copy_function=shutil.copyfile)
    assert gg(directory, "reference", "import", cases / "reference.json")[0] == 0
    run_pipeline(directory)
    table = pd.DataFrame(run_query(directory.warehouse, _RESULTS)).set_index(0)
    ratios = (table / table.loc["clean"]).T.to_dict("list")
    assert ratios.keys() == {path.name for path in directory.recordings.iterdir()}
    for name, (risk_ratio, distance_ratio) in ratios.items():
        tolerance = 0.15 if name == "tunnel-zero" else 0.05
        assert risk_ratio == pytest.approx(1, abs=tolerance), name
        expected = 2 if name == "two-vehicles" else 1
        assert distance_ratio == pytest.approx(expected, rel=0.15 if tolerance > 0.1 else 0.03), (
            name
        )


@pytest.mark.parametrize("boldness", [0.7, 0.85])
def test_calm_motorway_trips_stay(boldness):
    driver = Driver("calm", boldness, motorway_share=0.8)
    raw = to_raw_rows(simulate_driver(driver, City(), hours=12, seed=0))
    assert "not_driving" not in count_outcomes(run_cleaning(raw))


def test_a_jam_and_a_car_park_stay():
    generator = np.random.default_rng(0)
    pulses = [
        np.r_[top * np.sin(np.linspace(0, np.pi, int(6 * top) + 8)), np.zeros(wait_s)]
        for top, wait_s in zip(
            generator.uniform(1.5, 7, 40), generator.integers(2, 20, 40), strict=True
        )
    ]
    jam = build_recording(np.concatenate(pulses))
    second = np.arange(400)
    turn_radps = np.where(second % 30 < 9, np.pi / 9, 0) * np.sign(
        np.sin(second * np.pi / 30 + 0.01)
    )
    car_park = build_recording(2.6 + 0.6 * np.sin(second / 4.8), np.cumsum(turn_radps))
    for raw in (jam, car_park):
        columns = ["latitude_deg", "longitude_deg", "speed_mps"]
        outcomes = count_outcomes(run_cleaning(select_channels(raw, columns)))
        assert "not_driving" not in outcomes
        assert outcomes["kept"] > 0.5 * len(raw)


def test_slow_fixes_with_fractional_times_keep_their_positions():
    driven = to_raw_rows(simulate_driver(Driver("a"), City(), hours=1, seed=0))
    raw = select_channels(driven, ["latitude_deg", "longitude_deg"])[::5]
    jitter_ms = np.random.default_rng(0).integers(0, 60, len(raw))
    raw["recorded_at"] += pd.to_timedelta(jitter_ms, "ms")
    distance_km = run_cleaning(raw).trips["scored_km"].sum()
    assert distance_km == pytest.approx(driven["speed_mps"].sum() / 1000, rel=0.05)
