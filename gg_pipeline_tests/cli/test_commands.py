import csv
import io
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from dagster import AssetKey

from gg_pipeline.orchestration.instance import open_instance
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline_tests.data_directories import (
    create_data_directory,
    find_files_containing,
    run_pipeline,
    run_query,
    simulate_drives,
    write_recording,
)

ODD_IDS = ["007", "O'Brien", "José", "a,b", "../x", "=1+1", "<script>"]


def test_help_loads_no_heavy_library():
    probe = "import sys, gg_pipeline.cli; print({'pandas', 'dagster', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


def test_run_names_what_it_set_aside_and_nothing_else(gg, published):
    (published.recordings / "bold/empty.csv").touch()
    code, out, err = gg(published, "run", "--no-reports")
    assert (code, out.count("\n"), err.count("\n")) == (0, 1, 1)
    assert "recordings/bold/empty.csv (rejected)" in err
    rows = json.loads(gg(published, "status", "--format", "json")[1])
    assert [row["name"] for row in rows if row["status"] == "rejected"] == [
        "recordings/bold/empty.csv"
    ]


@pytest.mark.parametrize(
    ("settings", "arguments", "cause"),
    [
        ("[risk]\nsafe_shar = 1", ["run"], "risk.safe_shar: no such setting"),
        ("[risk", ["run"], "not valid"),
        ("", ["run"], "no recordings"),
        ("", ["scores"], "run `gg run` first"),
        ("", ["reference", "pin"], "no reference yet"),
        ("", ["forget", "x"], "--yes"),
    ],
)
def test_errors_give_their_cause(gg, tmp_path, settings, arguments, cause):
    (tmp_path / "settings.toml").write_text(settings)
    code, _, err = gg(DataDirectory(tmp_path), *arguments)
    assert code == 1
    assert cause in err


def test_an_unknown_driver_is_an_error(gg, published):
    assert gg(published, "run", "--driver", "nobody")[::2] == (
        1,
        "Error: There are no recordings of 'nobody'.\n",
    )


@pytest.mark.slow
def test_odd_ids_stay_text_everywhere(gg, published):
    rows = pd.concat([simulate_drives("odd")[:1500].assign(driver_id=driver) for driver in ODD_IDS])
    rows.to_csv(published.recordings / "all.csv", index=False)
    named = [word for driver in ODD_IDS for word in ("--driver", driver)]
    assert gg(published, "run", *named)[0] == 0
    assert set(ODD_IDS) < {
        row["driver_id"] for row in json.loads(gg(published, "scores", "--format", "json")[1])
    }
    in_csv = {
        row["driver_id"]
        for row in csv.DictReader(io.StringIO(gg(published, "scores", "--format", "csv")[1]))
    }
    assert {"007", "a,b", "'=1+1"} < in_csv
    assert run_query(
        published.warehouse, "SELECT count(*) FROM raw_recordings WHERE driver_id = '007'"
    ) == [(1500,)]
    assert [path.name for path in published.root.parent.iterdir()] == ["data"]
    assert len(list((published.reports / "drivers").iterdir())) == 4 + len(ODD_IDS)


@pytest.mark.slow
def test_a_pinned_reference_holds_until_it_is_freed(gg, published):
    scores = "SELECT score, reference_id FROM scores WHERE driver_id <> 'new'"
    before = run_query(published.warehouse, scores)
    gg(published, "reference", "pin")
    write_recording(published, "new/a.csv", simulate_drives("new"))
    run_pipeline(published)
    assert run_query(published.warehouse, scores) == before
    gg(published, "reference", "unpin")
    run_pipeline(published)
    assert run_query(published.warehouse, scores) != before


@pytest.mark.slow
def test_a_reference_moves_to_another_fleet(gg, published, tmp_path):
    file, alone = (
        tmp_path / "reference.json",
        create_data_directory(tmp_path / "alone", {"bold": 1.5}),
    )
    assert gg(published, "reference", "export", file)[0] == 0
    assert "bold" not in file.read_text()
    assert gg(alone, "reference", "import", file)[0] == 0
    run_pipeline(alone)
    score = "SELECT score, score_low, risk_level FROM scores WHERE driver_id = 'bold'"
    assert run_query(alone.warehouse, score) == run_query(published.warehouse, score)
    file.write_text(file.read_text()[:-50])
    assert "is not a reference" in gg(alone, "reference", "import", file)[2]


def test_an_export_stands_alone(gg, published, tmp_path):
    whole, scores = tmp_path / "whole.duckdb", tmp_path / "scores.duckdb"
    samples = "SELECT count(*) FROM cleaned_accelerations"
    expected = run_query(published.warehouse, samples)
    gg(published, "export", whole)
    gg(published, "export", scores, "--scores-only")
    assert "--overwrite" in gg(published, "export", whole)[2]
    published.store.rename(tmp_path / "away")
    assert run_query(whole, samples) == expected
    assert run_query(scores, "SELECT count(*) FROM scores") == [(4,)]
    revealing = """
        FROM duckdb_columns() WHERE database_name = current_database() AND NOT internal
        AND (column_name SIMILAR TO '.*(_deg|hour|trip_id)' OR data_type SIMILAR TO '(TIME|DATE).*')
    """
    assert run_query(scores, revealing) == []


def test_a_filled_in_rating_sheet_is_read_as_ratings(gg, published):
    ratings = published.root / "ratings.csv"
    gg(published, "rating-sheet", ratings)
    pd.read_csv(ratings).assign(rater="simulated", style="calm", traffic_level="high").to_csv(
        ratings, index=False
    )
    run_pipeline(published)
    assert run_query(published.warehouse, "SELECT DISTINCT traffic_level FROM style_features") == [
        ("high",)
    ]


@pytest.mark.slow
def test_forget_leaves_no_trace_and_the_driver_stays_away(gg, published):
    name = "Zephyrine"
    write_recording(published, f"{name}/a.csv", simulate_drives(name)[:2000])
    write_recording(
        published, f"{name}.csv", simulate_drives(name)[2000:2500].assign(driver_id=name)
    )
    write_recording(
        published,
        "all.csv",
        simulate_drives(name)[2500:].assign(
            driver_id=lambda r: [name, "other"] * (len(r) // 2) + [name] * (len(r) % 2)
        ),
    )
    (published.root / "crashes.csv").write_text(f"driver_id,crashes\n{name},1\nbold,0\n")
    gg(published, "run", "--driver", name)
    gg(published, "run")
    notes = (
        "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('CREATE TABLE mine AS SELECT 1')"
    )
    subprocess.run([sys.executable, "-c", notes, published.warehouse], check=True)
    snapshot = published.warehouse.resolve()
    assert find_files_containing(published, name)

    code, out, _ = gg(published, "forget", name, "--yes")
    assert code == 0
    for path in (
        f"recordings/{name}/a.csv",
        f"recordings/{name}.csv",
        "recordings/all.csv",
        "crashes.csv",
    ):
        assert path in out
    assert find_files_containing(published, name) == []
    assert run_query(snapshot, "FROM mine") == [(1,)]
    (published.recordings / "all.csv").touch()
    assert gg(published, "run")[0] == 0
    assert find_files_containing(published, name) == []
    assert run_query(published.warehouse, "SELECT count(*) FROM driver_status") == [(5,)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["007", "A'Brien é,b"])
def test_forget_spares_the_history_of_others(gg, tmp_path, name):
    directory = create_data_directory(tmp_path, drivers={})
    write_recording(directory, f"{name}/a.csv", simulate_drives("x")).write_text("")
    assert gg(directory, "run")[0] == 1
    for driver in (name, "b"):
        write_recording(directory, f"{driver}/a.csv", simulate_drives("x")[:600])
    gg(directory, "run", "--no-reports")
    shutil.rmtree(directory.recordings / name)
    assert gg(directory, "run", "--no-reports", "--driver", name)[0] == 0

    assert gg(directory, "forget", name, "--yes")[::2] == (0, "")
    assert "forgotten" in gg(directory, "run", "--driver", name)[2]
    for form in (f"recordings/{name}/", json.dumps(name), json.dumps(json.dumps(name))[1:-1]):
        assert find_files_containing(directory, form) == []
    with open_instance(directory) as instance:
        assert len(instance.get_runs()) >= 3
        assert instance.get_dynamic_partitions("drivers") == ["b"]
        assert instance.get_materialized_partitions(AssetKey("scores")) == {"b"}


@pytest.mark.slow
def test_the_demo_ranks_by_planted_boldness_and_shows_the_programme(gg, tmp_path):
    code, out, _ = gg(DataDirectory(tmp_path), "demo")
    assert code == 0
    assert "Simulated" in out
    demo = DataDirectory(tmp_path / "demo")
    risk_indices = pd.Series(
        dict(run_query(demo.warehouse, "SELECT driver_id, risk_index FROM scores"))
    )
    truth = pd.read_csv(demo.root / "truth/drivers.csv", index_col="driver_id")
    assert len(risk_indices) == 18
    assert risk_indices.corr(truth["boldness"], "spearman") > 0.7
    for table in ("group_scores", "applied_adjustments", "speeding_events", "claims_validation"):
        assert run_query(demo.warehouse, f"FROM {table}")
    assert len(run_query(demo.warehouse, "SELECT DISTINCT month FROM period_scores")) >= 4
    assert (
        len(
            run_query(
                demo.warehouse,
                "SELECT DISTINCT vehicle_id, driver_id FROM trips WHERE vehicle_id NOTNULL",
            )
        )
        == 4
    )
