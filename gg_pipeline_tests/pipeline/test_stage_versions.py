"""A stage whose output changes needs a new version, or users' stores keep the old output.

After a deliberate change, run this module to record the outputs again.
"""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from gg_pipeline.pipeline.graph import STAGES
from gg_pipeline.storage.session import open_store
from gg_pipeline_tests.data_directories import create_data_directory, run_pipeline

_RECORD_PATH = Path(__file__).with_name("stage_outputs.json")
_TOLERANCE = 0.02
"""Processors round differently, which can move a sample across the safe area's boundary."""


def summarize_table(rows):
    """Return the row count, and the sum of magnitudes in each floating-point column."""
    columns = [column for column in rows.columns if pa.types.is_floating(column.type)]
    sums = (pc.sum(pc.abs(column)).as_py() or 0 for column in columns)
    return [len(rows), *(float(f"{value:.4g}") for value in sums)]


def summarize_stages(directory):
    with open_store(directory) as store:
        return {
            stage.name: [
                stage.version,
                [value for table in stage.outputs for value in summarize_table(store.read(table))],
            ]
            for stage in STAGES
        }


def find_first_change(current, recorded):
    """Return what to do about the most upstream stage that differs from its record, if any."""
    for name, (version, summary) in current.items():
        recorded_version, recorded_summary = recorded.get(name, (None, None))
        if version != recorded_version:
            return f"{name} has a new version: run `python -m {__name__}`."
        if summary != pytest.approx(recorded_summary, rel=_TOLERANCE, abs=_TOLERANCE):
            return f"The output of {name} has changed: increment its version."
    return None


def test_each_stage_gives_the_output_recorded_for_its_version(published):
    recorded = json.loads(_RECORD_PATH.read_text())
    assert find_first_change(summarize_stages(published), recorded) is None


def test_a_changed_output_is_caught():
    assert "increment" in find_first_change({"a": [1, [4, 1.1]]}, {"a": [1, [4, 1.0]]})


if __name__ == "__main__":
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as root:
        run_pipeline(fleet := create_data_directory(Path(root)))
        lines = (f'"{name}": {json.dumps(row)}' for name, row in summarize_stages(fleet).items())
        _RECORD_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
