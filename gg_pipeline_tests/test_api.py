import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import gg_pipeline
from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.settings import Settings
from gg_pipeline.simulation import City, Device, Driver, simulate_driver
from gg_pipeline_tests.data_directories import BOLDNESS, read_published_tables, simulate_drives

DATE_COLUMNS = {c.name for table in PUBLISHED for c in table.columns if c.type == "DATE"}
QUICK = {"risk": {"max_components": 8, "minimum_km": 5}}


def build_fleet(drivers=BOLDNESS):
    return pd.concat(
        [simulate_drives(d, boldness).assign(driver_id=d) for d, boldness in drivers.items()]
    )


def list_lines(rows):
    rows = (
        rows.map(lambda cell: np.ma.filled(cell, np.nan).tolist() if np.ndim(cell) else cell)
        if "speed_trace_mps" in rows
        else rows
    )
    return sorted(rows.to_csv(index=False).splitlines())


def test_assess_gives_the_tables_of_a_run(published):
    frames = [
        pd.read_csv(path).assign(driver_id=path.parent.name)
        for path in published.recordings.rglob("*.csv")
    ]
    assessment = gg_pipeline.assess(pd.concat(frames), settings=Settings.read(published.settings))
    for name, expected in read_published_tables(published).items():
        if name != "recording_files":
            columns = [c for c in expected if c not in ("source_file", "notes")]
            found = pd.DataFrame(assessment[name][columns])
            for frame in (found, expected):
                for column in frame.select_dtypes("datetimetz"):
                    frame[column] = frame[column].dt.tz_convert("UTC")
            dates = [c for c in columns if c in DATE_COLUMNS]
            found[dates] = found[dates].astype(expected[dates].dtypes)
            assert list_lines(found) == list_lines(expected[columns].astype(found.dtypes)), name
    assert isinstance(assessment.hotspots, gpd.GeoDataFrame)


def test_under_one_reference_a_driver_scores_the_same_alone_and_in_a_fleet():
    reference = gg_pipeline.assess(build_fleet(), settings=QUICK).reference
    alone, among = (
        gg_pipeline.assess(build_fleet(drivers), reference=reference, settings=QUICK).scores
        for drivers in ({"x": 1.3}, {"x": 1.3, "y": 2.0, "z": 0.7})
    )
    assert 0 < alone["score"].item() < 100
    own = [name for name in alone if not name.startswith("road_")]
    pd.testing.assert_frame_equal(alone[own], among[own][:1], check_exact=True)


@pytest.mark.parametrize("drivers", [{"a": 1.0}, {"a": 1.0, "b": 1.4}])
def test_one_or_two_drivers_get_features_and_a_reason(drivers):
    assessment = gg_pipeline.assess(build_fleet(drivers), settings=QUICK)
    assert assessment.scores.empty
    assert len(assessment.driver_features) == len(drivers)
    assert set(assessment.driver_status["status"]) == {"unscored"}
    assert assessment.driver_status["reason"].str.contains("drivers").all()


def test_a_frame_without_driver_ids_is_one_driver():
    assert len(gg_pipeline.assess(simulate_drives("a"), settings=QUICK).driver_features) == 1


def test_no_positions_gives_scores_and_no_places():
    assessment = gg_pipeline.assess(
        build_fleet().drop(columns=["latitude", "longitude"]), settings=QUICK
    )
    assert assessment.scores.set_index("driver_id")["score"].idxmin() == "bold"
    assert assessment.hotspots.empty
    assert not assessment.time_of_day.empty


def test_speed_alone_gives_styles_and_no_scores():
    assessment = gg_pipeline.assess(build_fleet()[["driver_id", "timestamp", "speed_kmh"]])
    assert len(assessment.driving_styles) == 4
    assert assessment.driver_status["reason"].str.contains("speed").all()
    assert set(assessment.driver_status["status"]) == {"unscored"}


def test_sparse_fixes_are_read_and_the_reason_says_why_they_are_not_scored():
    assessment = gg_pipeline.assess(
        simulate_drives("a")[::30][["timestamp", "latitude", "longitude"]]
    )
    assert "sparse" in assessment.driver_status["reason"].item().lower()
    assert assessment.cleaned_accelerations.empty


def test_a_score_from_noisy_positions_is_never_firm():
    phone = Device(channels=("positions",), gps_noise_m=2)
    rough = simulate_driver(Driver("rough"), City(), trips=4, seed=0, device=phone)
    rows = pd.concat([build_fleet(), rough.assign(driver_id="rough")])
    settings = {"risk": QUICK["risk"] | {"provisional_km": 5}}
    statuses = gg_pipeline.assess(rows, settings=settings).driver_status.set_index("driver_id")
    assert statuses.index[statuses["status"] != "scored"].tolist() == ["rough"]
    assert "noisy" in statuses.loc["rough", "reason"]


def test_no_risky_samples_scores_100():
    time = pd.date_range("2024-05-01", periods=3000, freq="s", tz="UTC")
    steady = pd.DataFrame({"timestamp": time, "speed_kmh": 60.0, "driver_id": "steady"})
    rows = pd.concat([build_fleet(), steady.assign(lateral_g=0.0, longitudinal_g=0.0)])
    rows["timestamp"] = pd.to_datetime(rows["timestamp"], utc=True)
    scores = gg_pipeline.assess(rows, settings=QUICK).scores.set_index("driver_id")
    assert scores.loc["steady", ["risk_index", "score"]].tolist() == [0, 100]


def test_bad_arguments_name_their_cause():
    with pytest.raises(gg_pipeline.InputError, match="time"):
        gg_pipeline.assess(build_fleet().drop(columns="timestamp"))
    with pytest.raises(gg_pipeline.SettingsError, match=r"risk\.safe_shar: no such setting"):
        gg_pipeline.assess(build_fleet(), settings={"risk": {"safe_shar": 0.9}})


def test_optional_tables_are_read_like_their_files():
    crashes = pd.DataFrame({"Driver": [1, 2, 3, 4], "Crashes": [0, 0, 1, 2]})
    numbered = build_fleet().assign(driver_id=lambda rows: rows["driver_id"].factorize()[0] + 1)
    assessment = gg_pipeline.assess(
        numbered, crashes=crashes, ratings=pd.DataFrame(), settings=QUICK
    )
    assert assessment.crash_validation["auc"].item() == 1
    assert assessment.notices["source"].tolist() == ["ratings.csv"]
