"""What a release stored opens in every later one. The archives hold four simulated drivers."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

from gg_pipeline.pipeline.reference import read_reference
from gg_pipeline.storage import manifest
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline_tests.data_directories import (
    run_pipeline,
    run_query,
    simulate_drives,
    write_recording,
)

RELEASED_VERSIONS = [1]


def extract_release(root, version):
    with tarfile.open(Path(__file__).parent / f"released/format-{version}.tar.xz") as archive:
        archive.extractall(root, filter="data")
    directory = DataDirectory(root)
    write_recording(directory, "gone/a.csv", simulate_drives("gone"))
    write_recording(directory, "new/a.csv", simulate_drives("new"))
    return directory


def read_stored_history(directory):
    tables = manifest.parse_document(directory.store / "manifest.json")["tables"]
    return pd.read_parquet(directory.table_files / tables["score_history"])


def assert_migrated(directory, old_history):
    pinned = read_reference(directory.root / "reference.json").reference_id
    by_reference = "SELECT reference_id, count(*) FROM scores GROUP BY 1"
    assert run_query(directory.warehouse, by_reference) == [(pinned, 5)]
    assert ("gone",) not in run_query(directory.warehouse, "SELECT driver_id FROM driver_status")
    columns = ", ".join(old_history.columns)
    history = run_query(directory.warehouse, f"SELECT {columns} FROM score_history")
    assert len(old_history) == 4
    assert set(old_history.itertuples(index=False, name=None)) < set(history)


@pytest.mark.parametrize("version", RELEASED_VERSIONS)
def test_history_pinned_reference_and_forgotten_drivers_survive(tmp_path, version):
    directory = extract_release(tmp_path, version)
    old_history = read_stored_history(directory)
    run_pipeline(directory)
    assert_migrated(directory, old_history)


@pytest.mark.slow
@pytest.mark.parametrize("written_count", [0, 1])
def test_an_interrupted_migration_is_completed(tmp_path, monkeypatch, written_count):
    def write_some_replicas(paths, document):
        write_replicas(paths[:written_count], document)
        raise KeyboardInterrupt

    directory, write_replicas = extract_release(tmp_path, 1), manifest.write_replicas
    old_history = read_stored_history(directory)
    with monkeypatch.context() as patch:
        patch.setattr(manifest, "write_replicas", write_some_replicas)
        with pytest.raises(KeyboardInterrupt):
            run_pipeline(directory)
    run_pipeline(directory)
    assert_migrated(directory, old_history)
