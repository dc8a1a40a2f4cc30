"""Whatever is wrong is named, and stops nobody else."""

import os

import pytest

from gg_pipeline import InputError, preprocessing
from gg_pipeline.pipeline.workers import Workers
from gg_pipeline_tests.data_directories import (
    create_data_directory,
    limit_to_drivers,
    read_published_tables,
    run_pipeline,
    run_query,
    simulate_drives,
    write_recording,
)


def read_statuses(directory):
    return {row[0]: row[1:] for row in run_query(directory.warehouse, "FROM driver_status")}


def test_bad_files_and_drivers_are_named_and_rows_add_up(published):
    rows = simulate_drives("other")
    write_recording(published, "video/clip.csv", rows).write_bytes(b"\x00\x00\x00\x18ftypmp42" * 50)
    write_recording(
        published, "parked/a.csv", rows.assign(**rows.drop(columns="timestamp").iloc[0])
    )
    write_recording(published, "bold/again.csv", simulate_drives("bold", 1.5)[:300])
    write_recording(published, "all.csv", rows[:100].assign(driver_id=[None] * 10 + ["brief"] * 90))
    with (published.recordings / "brisk/second.csv").open("a") as file:
        file.write("2023-03-08T08:2")
    run_pipeline(published)

    found, result = read_statuses(published), read_published_tables(published)
    assert found["video"][0] == "failed"
    assert "clip.csv" in found["video"][1]
    assert found["parked"][0] == "unscored"
    assert "parked" in found["parked"][1]
    assert len(result["scores"]) == 4
    accounting = result["row_accounting"].groupby("outcome")["row_count"].sum()
    assert accounting[["no_driver_id", "unreadable", "duplicate"]].tolist() == [10, 1, 300]
    assert accounting.sum() == result["recording_files"]["rows_read"].sum()
    assert accounting.sum() == len(result["raw_recordings"]) + 10


def test_a_driver_whose_stage_fails_is_named_and_tried_again(published, monkeypatch):
    write_recording(published, "odd/a.csv", simulate_drives("odd"))
    with monkeypatch.context() as patch:
        patch.setattr(preprocessing, "clean_rows", lambda *_: 1 / 0)
        run_pipeline(published)
    assert read_statuses(published)["odd"][0] == "failed"
    assert "ZeroDivisionError" in read_statuses(published)["odd"][1]
    accounted = "SELECT outcome, row_count FROM row_accounting WHERE driver_id = 'odd'"
    assert run_query(published.warehouse, accounted) == [("failed", len(simulate_drives("odd")))]
    run_pipeline(published)
    assert read_statuses(published)["odd"][0] == "provisional"


def test_nothing_usable_publishes_nothing(tmp_path):
    directory = create_data_directory(tmp_path, drivers={})
    with pytest.raises(InputError, match="no recordings"):
        run_pipeline(directory)
    write_recording(directory, "a/empty.csv", simulate_drives("a")).write_text("")
    with pytest.raises(InputError, match=r"a/empty\.csv: .*empty"):
        run_pipeline(directory)
    assert not directory.warehouse.exists()


def test_bad_optional_inputs_do_not_stop_the_scores(published):
    for name in ("ratings.csv", "crashes.csv", "speed_signs.csv", "roads/map.geojson"):
        (published.root / name).parent.mkdir(exist_ok=True)
        (published.root / name).write_text("something,else\n1,2\n")
    run_pipeline(published)
    result = read_published_tables(published)
    assert set(result["notices"]["source"]) == {
        "ratings.csv",
        "crashes.csv",
        "speed_signs.csv",
        "roads",
    }
    assert len(result["scores"]) == len(result["driving_styles"]) == 4


def echo_or_crash(keys):
    return os._exit(1) if "3" in keys else keys


@pytest.mark.slow
def test_a_task_that_kills_its_worker_fails_no_other_task():
    workers = Workers(2)
    try:
        elements = [(str(number), 0.1) for number in range(30)]
        batches = workers.map_batches(
            echo_or_crash, elements, list, "Echo", lambda key: [f"-{key}"]
        )
    finally:
        workers.close()
    assert sorted(int(key) for batch in batches for key in batch) == [-3, 0, 1, 2, *range(4, 30)]


def test_names_that_are_not_utf_8_and_files_with_other_columns(published):
    rows = simulate_drives("other")
    write_recording(published, os.fsdecode(b"Jos\xe9/d\xeda.csv"), rows[:2000])
    write_recording(
        published,
        os.fsdecode(b"Jos\xe9/gps.csv"),
        rows[2000:].drop(columns=["lateral_g", "longitudinal_g"]),
    )
    run_pipeline(published)
    assert read_statuses(published)["José"][0] == "provisional"
    assert "recordings/José/día.csv" in set(
        read_published_tables(published)["recording_files"]["path"]
    )


def test_a_shared_file_that_breaks_is_named_in_a_run_for_one_of_its_drivers(published):
    file = write_recording(
        published, "all.csv", simulate_drives("x")[:200].assign(driver_id=["bold", "other"] * 100)
    )
    run_pipeline(published)
    file.write_text("")
    run_pipeline(published, **limit_to_drivers("bold"))
    rejected = "SELECT path FROM recording_files WHERE status = 'rejected'"
    assert run_query(published.warehouse, rejected) == [("recordings/all.csv",)]
