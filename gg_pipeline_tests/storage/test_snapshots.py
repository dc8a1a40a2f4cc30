"""The warehouse as an analyst meets it."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest

from gg_pipeline import GGError
from gg_pipeline.schemas.catalog import PUBLISHED
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.session import open_store
from gg_pipeline_tests.data_directories import (
    add_settings,
    assert_tables_equal,
    read_published_tables,
    run_command,
    run_pipeline,
    run_query,
    simulate_drives,
    write_recording,
)

_ANALYST = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
for sql in sys.stdin:
    print(connection.execute(sql).fetchall(), flush=True)
"""
_COUNTS = "SELECT (SELECT count(*) FROM scores), count(DISTINCT source_file) FROM raw_recordings"


@contextmanager
def connect_client(directory, read_only):
    command = [sys.executable, "-c", _ANALYST, str(directory.warehouse), str(read_only)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as shell:

        def execute_sql(sql):
            print(sql, file=shell.stdin, flush=True)
            return shell.stdout.readline().strip()

        yield execute_sql
        shell.kill()


def run_three_nights(directory):
    for night in range(3):
        write_recording(directory, f"new-{night}/a.csv", simulate_drives("new"))
        write_recording(directory, "bold/first.csv", simulate_drives("bold", 1.5)[: 1201 + night])
        run_pipeline(directory)


def test_every_table_and_column_is_as_declared_and_has_a_comment(published):
    described = "SELECT column_name, data_type, comment FROM duckdb_columns() WHERE table_name = ?"
    for table in PUBLISHED:
        declared = [
            (c.name, c.type.replace("TZ", " WITH TIME ZONE"), c.description) for c in table.columns
        ]
        assert run_query(published.warehouse, described, table.name) == declared
    uncommented = """
        SELECT table_name FROM duckdb_tables() WHERE comment IS NULL
        UNION SELECT view_name FROM duckdb_views() WHERE comment IS NULL AND NOT internal
    """
    assert run_query(published.warehouse, uncommented) == []


@pytest.mark.slow
def test_a_reader_blocks_no_run_and_keeps_a_whole_warehouse(published):
    with connect_client(published, read_only=True) as execute_sql:
        assert execute_sql(_COUNTS) == "[(4, 8)]"
        run_three_nights(published)
        assert execute_sql(_COUNTS) == "[(4, 8)]"
    assert run_query(published.warehouse, _COUNTS) == [(7, 11)]


@pytest.mark.slow
def test_a_writer_blocks_nothing_and_loses_no_table(published):
    snapshot = published.warehouse.resolve()
    with connect_client(published, read_only=False) as execute_sql:
        execute_sql("SELECT 1")
        assert "bold" in run_command(published, "scores").stdout
        run_three_nights(published)
        execute_sql("CREATE TABLE my_notes AS SELECT 42")
    assert "my_notes" in run_command(published, "status").stdout
    (published.recordings / "new-0/a.csv").unlink()
    run_pipeline(published)
    assert run_query(snapshot, "FROM my_notes") == [(42,)]


@pytest.mark.parametrize("symlinks", [True, False])
def test_a_copied_directory_never_reads_from_the_original(published, tmp_path, symlinks):
    before = read_published_tables(published)
    copy = DataDirectory(shutil.copytree(published.root, tmp_path / "it's [a]=copy*", symlinks))
    shutil.rmtree(published.root)
    run_pipeline(copy)
    assert_tables_equal(read_published_tables(copy), before)


@pytest.mark.slow
def test_disk_use_follows_the_data_over_many_nights(gg, published):
    add_settings(published, "keep_runs = 2")
    sizes = []
    for night in range(10):
        rows = simulate_drives("bold", 1.5)[:100]
        write_recording(
            published,
            "bold/today.csv",
            rows.assign(timestamp=rows.timestamp + pd.Timedelta(days=99 + night)),
        )
        assert gg(published, "run", "--no-reports")[0] == 0
        sizes.append(sum(p.stat().st_size for p in published.store.rglob("*") if p.is_file()))
    assert len(list(published.snapshots.glob("*.duckdb"))) == 2
    assert sizes[-1] < 1.1 * sizes[4]


def test_a_store_from_a_newer_release_is_left_alone(published):
    for manifest in published.store.rglob("manifest.json"):
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    files = set(published.table_files.iterdir())
    with pytest.raises(GGError, match="newer"):
        run_pipeline(published)
    assert set(published.table_files.iterdir()) == files


def test_deleting_every_snapshot_loses_nothing(published):
    before = read_published_tables(published)
    shutil.rmtree(published.snapshots)
    for _ in range(2):
        with open_store(published):
            pass
    assert run_pipeline(published) == {}
    assert_tables_equal(read_published_tables(published), before)
