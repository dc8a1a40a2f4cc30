"""Work follows what changed, and the result is always that of a fresh build."""

import random
import shutil

import pandas as pd
import pytest

from gg_pipeline import GGError, io, preprocessing
from gg_pipeline.pipeline.graph import get_stage
from gg_pipeline.storage import shards
from gg_pipeline_tests.data_directories import (
    BOLDNESS,
    assert_tables_equal,
    build_from_scratch,
    create_data_directory,
    filter_driver_rows,
    limit_to_drivers,
    read_published_tables,
    run_pipeline,
    run_query,
    simulate_drives,
    write_recording,
)


def apply_random_change(directory, rng, step):
    driver = rng.choice([*BOLDNESS, "late"])
    rows = simulate_drives(driver, BOLDNESS.get(driver, 1.1), trips=8)
    start = rng.randrange(len(rows))
    stretch = rows[start : start + rng.randrange(50, 2500)]
    target = rng.choice(sorted(directory.recordings.rglob("*.csv")))
    match rng.choice(["add", "add", "share", "truncate", "move", "remove", "corrupt"]):
        case "add":
            write_recording(directory, f"{driver}/{step}.csv", stretch)
        case "share":
            ids = [driver] * 40 + ["shared"] * (len(stretch) - 40)
            write_recording(
                directory, f"{step % 2}.csv", stretch.assign(driver_id=ids[: len(stretch)])
            )
        case "truncate":
            target.write_bytes(target.read_bytes()[: target.stat().st_size // 2])
        case "move":
            target.rename(target.with_name(f"moved-{step}.csv"))
        case "remove":
            target.unlink()
        case "corrupt":
            target.write_bytes(b"\x00\x01 not a recording")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_of_changes_ends_as_a_fresh_build(published, tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(shards, "SMALL_SHARD_ROWS", 500)
    rng = random.Random(seed)
    for step in range(12):
        apply_random_change(published, rng, step)
        if step % 2:
            run_pipeline(published, **rng.choice([{}, {}, limit_to_drivers("brisk", "shared")]))
    run_pipeline(published, confirm_removals=True, refit=True)
    assert_tables_equal(
        read_published_tables(published), build_from_scratch(published, tmp_path / "fresh")
    )


def test_nothing_new_recomputes_and_publishes_nothing(published):
    snapshot = published.warehouse.resolve()
    assert run_pipeline(published) == {}
    assert published.warehouse.resolve() == snapshot


def test_a_new_day_is_all_that_is_read_and_cleaned(published, monkeypatch):
    new_day = simulate_drives("bold", 1.5)[:900].assign(
        timestamp=lambda r: r.timestamp + pd.Timedelta("90D")
    )
    file = write_recording(published, "bold/later.csv", new_day)
    read, cleaned = [], []
    read_recording, clean = io.read_recording, preprocessing.clean_rows
    monkeypatch.setattr(
        io, "read_recording", lambda p, *a, **k: read.append(p) or read_recording(p, *a, **k)
    )
    monkeypatch.setattr(
        preprocessing, "clean_rows", lambda raw, s: cleaned.append(len(raw)) or clean(raw, s)
    )
    run_pipeline(published)
    assert (read, cleaned) == ([file], [900])


def test_a_setting_recomputes_only_the_stages_it_affects(published):
    with published.settings.open("a") as file:
        file.write("\n[places]\nintersection_radius_m = 25\n")
    recomputed = run_pipeline(published).keys()
    assert "locate_risk" in recomputed
    assert not recomputed & {"clean_recordings", "fit_mixtures", "compute_scores"}


def test_a_release_recomputes_only_the_stages_it_changed(published, monkeypatch):
    monkeypatch.setitem(vars(get_stage("locate_risk")), "version", 1000)
    assert run_pipeline(published).keys() == {"locate_risk"}


@pytest.mark.parametrize("in_shared_file", [False, True])
def test_a_new_driver_leaves_the_others_alone(published, in_shared_file):
    before = read_published_tables(published)
    unasked = simulate_drives("bold", 1.5, trips=8)[5000:]
    if in_shared_file:
        both = [simulate_drives("new").assign(driver_id="new"), unasked.assign(driver_id="bold")]
        write_recording(published, "all.csv", pd.concat(both))
    else:
        write_recording(published, "new/a.csv", simulate_drives("new"))
        write_recording(published, "bold/third.csv", unasked)
    run_pipeline(published, **limit_to_drivers("new"))
    after = read_published_tables(published)
    assert_tables_equal(
        filter_driver_rows(after, lambda d: d in BOLDNESS),
        filter_driver_rows(before, lambda d: d in BOLDNESS),
    )
    assert "new" in set(after["scores"]["driver_id"])
    assert after["scores"]["reference_id"].nunique() == 1
    assert after["recording_files"]["rows_read"].sum() == after["row_accounting"]["row_count"].sum()
    assert "bold" in run_pipeline(published)["admit_drivers"].drivers


def test_with_no_reference_one_driver_means_the_whole_fleet(tmp_path):
    directory = create_data_directory(tmp_path)
    run_pipeline(directory, **limit_to_drivers("bold"))
    assert run_query(directory.warehouse, "SELECT count(*) FROM scores") == [(4,)]


def test_most_files_vanishing_is_refused_until_confirmed(published):
    before = read_published_tables(published)
    for driver in ["calm-1", "calm-2", "brisk"]:
        shutil.rmtree(published.recordings / driver)
    with pytest.raises(GGError, match=r"6 of the 8 .* --confirm-removals"):
        run_pipeline(published)
    assert_tables_equal(read_published_tables(published), before)
    run_pipeline(published, confirm_removals=True)
    assert run_query(published.warehouse, "SELECT driver_id FROM driver_status") == [("bold",)]


def test_moving_every_file_is_not_vanishing(published):
    before = read_published_tables(published)["scores"]
    for file in list(published.recordings.rglob("*.csv")):
        (file.parent / "archive").mkdir(exist_ok=True)
        file.rename(file.parent / "archive" / file.name)
    run_pipeline(published)
    pd.testing.assert_frame_equal(read_published_tables(published)["scores"], before)


def test_earlier_scores_keep_their_date_and_reference(published):
    first = run_query(published.warehouse, "FROM score_history ORDER BY ALL")
    write_recording(published, "new/a.csv", simulate_drives("new"))
    run_pipeline(published, refit=True)
    history = run_query(published.warehouse, "FROM score_history")
    assert set(first) < set(history)
    assert len(history) == 4 + 5
    unnamed = "FROM score_history ANTI JOIN reference_history USING (reference_id)"
    assert run_query(published.warehouse, unnamed) == []
