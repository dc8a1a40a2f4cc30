"""Write a simulated fleet as a data directory."""

import hashlib
import json
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gg_pipeline.exceptions import InputError
from gg_pipeline.simulation import truth
from gg_pipeline.simulation.devices import Device
from gg_pipeline.simulation.fleet import DEFAULT_DEVICE, FleetPlan
from gg_pipeline.simulation.population import DEFAULT_POPULATION, Population
from gg_pipeline.simulation.programme import Programme
from gg_pipeline.simulation.trip_truth import Truth, concatenate_truths

_MANIFEST_PATH = "truth/simulated.sha256"
_OUTPUT_PATHS = (
    "recordings", "roads", "crashes.csv", "ratings.csv", "SIMULATED.md", "truth/drivers.csv",
    "truth/hotspots.csv", "truth/junctions.csv", "truth/events.csv", "truth/speeding.csv",
    "vehicles", "assignments.csv", "drivers.csv", "adjustments.csv",
)  # fmt: skip
_DECIMALS = {"latitude": 7, "longitude": 7, "speed_kmh": 2, "heading_deg": 2}
_ACCELERATION_DECIMALS = 4
_BATCH_ROWS, _BATCH_DAYS = 500_000, 30
_MARKER_TEXT = """# Simulated data

Everything here is simulated: the town, the drivers, their recordings, crashes and ratings.
Parameters: {drivers} drivers, {hours:g} hours, seed {seed}, population `{population}`.
`truth/` holds what was planted, and the list of files that simulating here again will replace.
"""


def write_fleet(
    output_directory: Path,
    drivers: int,
    hours: float,
    seed: int,
    on_driver: Callable[[str], object] | None = None,
    device: Device = DEFAULT_DEVICE,
    *,
    population: Population = DEFAULT_POPULATION,
    weeks: float | None = None,
    with_programme: bool = False,
) -> None:
    """Write the fleet of `simulate_fleet` as a data directory, one driver in memory at a time.

    `on_driver` is called with each driver's id once that driver is written. `with_programme` adds
    groups, two shared vans with their roster, and an adjustment. An earlier simulation in the
    directory is replaced. Any other input there raises `InputError` before any change.
    """
    plan = FleetPlan(drivers, hours, seed, population, weeks)
    marker = _MARKER_TEXT.format(drivers=drivers, hours=hours, seed=seed, population=population)
    try:
        _remove_previous_simulation(output_directory)
        _write_file(output_directory, "SIMULATED.md", marker.encode())
        truths, programme = [], Programme([driver.driver_id for driver in plan.members])
        for driver_id, recording, driver_truth in plan.generate_recordings(device):
            for day, content in _render_daily_files(recording):
                directory = f"recordings/{driver_id}"
                if with_programme:
                    directory = programme.assign_directory(driver_id, day)
                _write_file(output_directory, f"{directory}/{day}.csv", content)
            truths.append(driver_truth)
            if on_driver:
                on_driver(driver_id)
        tables = _build_fleet_tables(plan, concatenate_truths(truths), population)
        for name, table in (tables | (programme.build_tables() if with_programme else {})).items():
            text = table.to_csv(index=False, lineterminator="\n", float_format="%.10g")
            _write_file(output_directory, name, text.encode())
        streets = json.dumps(plan.city.geojson())
        _write_file(output_directory, "roads/streets.geojson", streets.encode())
    except OSError as error:
        raise InputError(
            f"Cannot write to {output_directory}: {error}. Choose another directory."
        ) from error


def write_csv(recording: pd.DataFrame, file: Path | BinaryIO, *, header: bool = True) -> None:
    """Write a recording with rounded numbers and ISO times that carry their offset.

    To gather many drivers in one file, add a `driver_id` column and pass an open binary file,
    with `header` only the first time.
    """
    if isinstance(file, Path):
        with file.open("wb") as stream:
            write_csv(recording, stream, header=header)
        return
    for start in range(0, max(len(recording), 1), _BATCH_ROWS):
        rows = _format_columns(recording.iloc[start : start + _BATCH_ROWS])
        file.write(_encode_csv(rows, header=header and start == 0))


def _build_fleet_tables(
    plan: FleetPlan, fleet_truth: Truth, population: Population
) -> dict[str, pd.DataFrame]:
    return {
        "crashes.csv": plan.draw_dated_crashes(fleet_truth.trips)
        if population == "continuum"
        else truth.simulate_crashes(plan.members, plan.seed),
        "ratings.csv": truth.simulate_ratings(plan.members, plan.seed),
        "truth/drivers.csv": truth.tabulate_drivers(plan.members),
        "truth/hotspots.csv": truth.tabulate_hotspots(plan.members, plan.city),
        "truth/junctions.csv": plan.city.junctions,
        "truth/events.csv": fleet_truth.events,
        "truth/speeding.csv": fleet_truth.speeding,
    }


def _render_daily_files(recording: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
    days = recording["timestamp"].dt.tz_localize(None).to_numpy().astype("datetime64[D]")
    day_boundaries = [0, *(np.flatnonzero(days[1:] != days[:-1]) + 1), len(days)]
    for first in range(0, len(day_boundaries) - 1, _BATCH_DAYS):
        batch = day_boundaries[first : first + _BATCH_DAYS + 1]
        rows = _format_columns(recording.iloc[batch[0] : batch[-1]])
        for start, end in pairwise(batch):
            yield (
                str(days[start]),
                _encode_csv(rows.slice(start - batch[0], end - start), header=True),
            )


def _format_columns(recording: pd.DataFrame) -> pa.Table:
    columns = {}
    for name in recording.columns:
        values = recording[name]
        if name == "timestamp":
            columns[name] = _format_iso_times(pd.DatetimeIndex(values))
        elif values.dtype.kind == "f":
            rounded = values.to_numpy().round(_DECIMALS.get(name, _ACCELERATION_DECIMALS))
            columns[name] = pa.array(rounded + 0.0, from_pandas=True)  # Adding 0 turns -0 into 0.
        else:
            columns[name] = pa.array(values)
    return pa.table(columns)


def _format_iso_times(times: pd.DatetimeIndex) -> pa.Array:
    """Format as ISO 8601. Arrow's cast is many times faster than any `strftime`."""
    local = times.tz_localize(None).to_numpy()
    seconds = local.astype("datetime64[s]")
    text = pa.array(seconds if (seconds == local).all() else local).cast(pa.string())
    offset_index, minutes = pd.factorize(
        (local - times.tz_convert(None).to_numpy()).astype("m8[m]").view(np.int64)
    )
    offsets = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
    iso_text = pc.binary_replace_slice(text, 10, 11, "T")
    return pc.binary_join_element_wise(
        iso_text, pa.array(offsets, pa.string()).take(offset_index), ""
    )


def _encode_csv(rows: pa.Table, *, header: bool) -> bytes:
    sink = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(
        include_header=header, quoting_style="none", quoting_header="none"
    )
    pyarrow.csv.write_csv(rows, sink, options)
    return bytes(sink.getvalue())


def _write_file(output_directory: Path, name: str, content: bytes) -> None:
    """Write a file, after its manifest line, so that an interrupted run can be replaced."""
    path, manifest = output_directory / name, output_directory / _MANIFEST_PATH
    for parent in (path.parent, manifest.parent):
        parent.mkdir(parents=True, exist_ok=True)
    with manifest.open("a", encoding="utf-8") as stream:
        stream.write(_format_manifest_line(name, content) + "\n")
    temporary_path = manifest.with_suffix(".part")
    temporary_path.write_bytes(content)
    temporary_path.replace(path)


def _format_manifest_line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _remove_previous_simulation(output_directory: Path) -> None:
    """Remove an earlier simulation, or raise `InputError` if any other file is in its way."""
    manifest = output_directory / _MANIFEST_PATH
    manifest_text = manifest.read_text("utf-8", "replace") if manifest.exists() else ""
    manifest_lines = set(manifest_text.splitlines())
    # Hidden files, such as a file manager leaves, are not inputs and are ignored.
    candidates = [
        path
        for name in _OUTPUT_PATHS
        for path in (output_directory / name, *(output_directory / name).rglob("[!.]*"))
    ]
    files = sorted({path for path in candidates if path.is_file() or path.is_symlink()})
    for path in files:
        name = path.relative_to(output_directory).as_posix()
        if (
            path.is_symlink()
            or _format_manifest_line(name, path.read_bytes()) not in manifest_lines
        ):
            raise InputError(
                f"{output_directory} holds {name}, which the simulator did not write or which "
                "has been changed since. Simulate into another directory, or move that file."
            )
    for path in files:
        path.unlink()
    for parent in {path.parent for path in files} - {output_directory}:
        if not any(parent.iterdir()):
            parent.rmdir()
    manifest.unlink(missing_ok=True)
