import pandas as pd
import pytest

from gg_pipeline.simulation import simulate_fleet, write_csv, write_fleet
from gg_pipeline_tests.reports.directories import HOSTILE_IDS, create_data_directory, run_and_render


@pytest.fixture(scope="session")
def fleet_directory(tmp_path_factory):
    """A rendered fleet with streets, crashes and a roster. Tests that change it take a copy."""
    path = tmp_path_factory.mktemp("fleet")
    write_fleet(path, drivers=7, hours=3, seed=1, with_programme=True)
    (path / "ratings.csv").unlink()
    directory = create_data_directory(path)
    run_and_render(directory)
    return directory


@pytest.fixture(scope="session")
def irregular_directory(tmp_path_factory):
    """Hostile ids, trips years apart, and drivers who lack a channel, distance or a good file."""
    directory = create_data_directory(tmp_path_factory.mktemp("awkward"))
    recordings = simulate_fleet(
        len(HOSTILE_IDS), hours=0.8, seed=2, population="three_groups"
    ).recordings
    drivers = [rows.drop(columns="driver_id") for _, rows in recordings.groupby("driver_id")]
    years = drivers[3]["timestamp"]
    drivers[3]["timestamp"] += pd.to_timedelta(140 * (years - years.min()).dt.days, "D")
    named = [rows.assign(driver_id=name) for rows, name in zip(drivers, HOSTILE_IDS, strict=True)]
    pd.concat(named).to_parquet(directory.recordings / "all.parquet")
    lacking = {
        "forces-only": drivers[0][["timestamp", "lateral_g", "longitudinal_g"]],
        "speed-only": drivers[1][["timestamp", "speed_kmh"]],
        "brief": drivers[2].head(400),
    }
    for name in (*lacking, "broken"):
        (directory.recordings / name).mkdir()
    for name, rows in lacking.items():
        write_csv(rows, directory.recordings / name / "drive.csv")
    (directory.recordings / "broken" / "<b>.csv").write_text("<img src=x>,b\n1,2\n")
    run_and_render(directory)
    return directory
