"""Damage to the store, and exceptions in its stages, lose nothing and publish nothing partial."""

import random
import shutil
import stat

import pandas as pd
import pytest

from gg_pipeline import GGError
from gg_pipeline.pipeline.forgetting import forget_driver
from gg_pipeline.pipeline.graph import STAGES
from gg_pipeline.schemas.operations import RAW_SHARDS, SAMPLE_SHARDS
from gg_pipeline.storage.database import read_manifest
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline_tests.data_directories import (
    BOLDNESS,
    add_trips,
    assert_tables_equal,
    copy_data_directory,
    read_published_tables,
    run_command,
    run_pipeline,
    run_query,
    simulate_drives,
    write_recording,
)

HISTORY = "FROM score_history ORDER BY ALL"


def corrupt_file(path, rng):
    content = bytearray(path.read_bytes())
    start = rng.randrange(len(content))
    content[start : start + 16] = bytes(byte ^ 0xFF for byte in content[start : start + 16])
    path.write_bytes(content)


DAMAGE = {
    "delete": lambda path, _: path.unlink(),
    "truncate": lambda path, rng: path.write_bytes(path.read_bytes()[: rng.choice([0, 9])]),
    "corrupt": corrupt_file,
}


@pytest.fixture(scope="module")
def _pinned_once(_published_once, tmp_path_factory):
    directory = copy_data_directory(_published_once, tmp_path_factory.mktemp("pinned") / "data")
    write_recording(directory, "gone/a.csv", simulate_drives("gone"))
    run_pipeline(directory)
    forget_driver(directory, "gone")
    run_pipeline(directory)
    assert run_command(directory, "reference", "pin").returncode == 0
    add_trips(directory, "bold")
    run_pipeline(directory)
    return directory


@pytest.fixture
def pinned(_pinned_once, tmp_path):
    """A store with a history, a pin and a forgotten driver whose files are still there."""
    return copy_data_directory(_pinned_once, tmp_path / "data")


def sample_files_of_each_kind(directory, rng):
    """Return every irreplaceable table's file, and some of each other kind in the store."""
    entries, files = read_manifest(directory).tables, directory.table_files
    shard_indexes = [entries[table.name] for table in (RAW_SHARDS, SAMPLE_SHARDS)]
    kinds = [
        [files / entry.file for entry in entries.values()],
        [files / entry.driver_file for entry in entries.values() if entry.driver_file],
        [files / entry.file for entry in shard_indexes],
        *(
            [files / name for name in pd.read_parquet(files / e.file)["file"]]
            for e in shard_indexes
        ),
        sorted(directory.replicas.glob("*.parquet")),
    ]
    paths = [path for kind in kinds for path in rng.sample(kind, 2)]
    paths += [files / entry.file for entry in entries.values() if entry.is_replicated]
    paths += [*directory.store.glob("*.json"), *directory.replicas.glob("*.json")]
    paths += [*directory.snapshots.iterdir(), directory.root / ".forgotten.json"]
    return [path.relative_to(directory.root) for path in dict.fromkeys(paths)]


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_any_one_damaged_file_is_repaired(pinned, tmp_path, damage):
    rng = random.Random(damage)
    expected, history = read_published_tables(pinned), run_query(pinned.warehouse, HISTORY)
    original = shutil.copytree(pinned.root, tmp_path / "original", symlinks=True)
    for path in sample_files_of_each_kind(pinned, rng):
        shutil.rmtree(pinned.store)
        shutil.copytree(original / "store", pinned.store)
        DAMAGE[damage](pinned.root / path, rng)
        run_pipeline(pinned)
        assert_tables_equal(read_published_tables(pinned), expected)
        assert run_query(pinned.warehouse, HISTORY) == history, path
        assert "pinned_reference" in read_manifest(pinned).tables


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["manifest.json", "*forgotten.json", "score_history"])
def test_losing_every_copy_of_irreplaceable_data_is_refused(pinned, pattern):
    entry = read_manifest(pinned).tables.get(pattern)
    for path in list(pinned.root.rglob(entry.file if entry else pattern)):
        path.write_bytes(b"")
    with pytest.raises(GGError, match=r"Restore .* from a backup"):
        run_pipeline(pinned)


@pytest.mark.slow
def test_a_forgotten_driver_stays_away_when_the_store_is_deleted(pinned):
    shutil.rmtree(pinned.store)
    run_pipeline(pinned)
    drivers = run_query(pinned.warehouse, "SELECT driver_id FROM driver_status")
    assert {driver for (driver,) in drivers} == set(BOLDNESS)


@pytest.mark.slow
def test_an_exception_in_any_stage_publishes_no_partial_result(published, monkeypatch):
    before = read_published_tables(published)
    versions = read_manifest(published).published | {"alerts": None}
    for stage in STAGES:

        def raise_error(_):
            raise RuntimeError("injected")

        raise_error.__name__ = stage.name
        with monkeypatch.context() as patch:
            patch.setitem(vars(stage), "function", raise_error)
            patch.setitem(vars(stage), "version", -1)
            with pytest.raises(GGError, match=f"{stage.name} failed: RuntimeError: injected"):
                run_pipeline(published)
        assert read_manifest(published).published | {"alerts": None} == versions
    assert_tables_equal(read_published_tables(published), before)
    run_pipeline(published)
    assert_tables_equal(read_published_tables(published), before)


def test_an_exception_that_is_its_own_cause_is_one_message(gg, published, monkeypatch):
    def raise_cycle(*_):
        error = RuntimeError("cyclic")
        raise error from error

    monkeypatch.setattr(DataDirectory, "locate", raise_cycle)
    code, _, errors = gg(published, "run")
    assert (code, errors.count("\n"), "cyclic" in errors) == (1, 1, True)


def list_accessible_paths(directory, bits):
    paths = [directory.store, directory.reports, *directory.table_files.iterdir()]
    return [path for path in paths if path.stat().st_mode & bits]


@pytest.mark.slow
def test_other_users_get_no_access_and_the_group_only_with_setgid(gg, published, tmp_path):
    for path in (published.store, *published.store.rglob("*")):
        path.chmod(0o777)
    assert gg(published, "run")[0] == gg(published, "export", tmp_path / "out.duckdb")[0] == 0
    assert list_accessible_paths(published, 0o077) == []
    assert not (tmp_path / "out.duckdb").stat().st_mode & 0o077

    for path in (published.root, *published.root.rglob("*")):
        path.chmod(0o770 | stat.S_ISGID if path.is_dir() else 0o660)
    add_trips(published, "bold")
    run_pipeline(published)
    assert list_accessible_paths(published, 0o007) == []
    assert published.warehouse.stat().st_mode & stat.S_IRGRP
