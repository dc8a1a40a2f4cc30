"""Benchmarks of full runs on large fleets."""

import os
import subprocess
import sys
from pathlib import Path

import duckdb

from benchmarks import baselines
from benchmarks.fleets import add_driver, add_last_day, create_fleet
from benchmarks.measurement import (
    ResourceUsage,
    measure_command,
    measure_full_build,
    measure_function,
    measure_run,
    print_stage_rows,
)

PAPER_DRIVER_COUNT = 71
PAPER_HOURS = 392
PEER_DRIVER_COUNT = 14


def _count_rows(data_directory: Path) -> int:
    with duckdb.connect(data_directory / "warehouse.duckdb", read_only=True) as warehouse:
        return warehouse.sql("SELECT sum(rows_read) FROM recording_files").fetchall()[0][0]


def _compare_with_floor(data_directory: Path, case: str) -> tuple[ResourceUsage, ResourceUsage]:
    """Measure and print the floor, then a full build. Return both."""
    for path in data_directory.glob("recordings/**/*.csv"):
        path.read_bytes()  # Both then find the files in the page cache.
    floor = measure_function(baselines.convert_with_duckdb, data_directory).print_row("The floor")
    usage = measure_full_build(data_directory)
    usage.print_row(case, f"{_count_rows(data_directory):,} rows; {_format_ratio(usage, floor)}")
    print_stage_rows(usage)
    return floor, usage


def _format_ratio(usage: ResourceUsage, floor: ResourceUsage) -> str:
    return f"{usage.wall_s / floor.wall_s:.2f}× the floor"


def benchmark_paper_fleet(root: Path, size: float) -> None:
    """Time the paper's fleet, one file per driver."""
    data_directory = create_fleet(root, PAPER_DRIVER_COUNT, PAPER_HOURS * size)
    floor, _ = _compare_with_floor(data_directory, "Full build")
    measure_run(data_directory).print_row("Nothing new")
    with add_last_day(data_directory):
        night = measure_run(data_directory)
        night.print_row("A new day for everyone", _format_ratio(night, floor))
        print_stage_rows(night)
        pages = measure_command("run", "--data", data_directory)
        pages.print_row("Then every page", _format_ratio(pages, floor))
        for arguments in (["scores"], ["scores", "--from", "2024-01-01"], ["events"], ["status"]):
            usage = measure_command(*arguments, "--data", data_directory)
            usage.print_row(f"`gg {' '.join(arguments[:2])}`")
        with add_driver(data_directory) as driver:
            measure_run(data_directory, "--driver", driver).print_row("A new driver")


def benchmark_layouts(root: Path, size: float) -> None:
    """Time the same rows in other file layouts."""
    for layout in ("day", "single"):
        data_directory = create_fleet(root, PAPER_DRIVER_COUNT, PAPER_HOURS * size, layout)
        file_count = sum(1 for _ in data_directory.glob("recordings/**/*.csv"))
        _compare_with_floor(data_directory, f"{file_count:,} file(s)")
        measure_run(data_directory).print_row("· then nothing new")


def benchmark_peer(root: Path, size: float) -> None:
    """Time `insurance-telematics` and a full build on 20 million rows."""
    data_directory = create_fleet(root, PEER_DRIVER_COUNT, PAPER_HOURS * size)
    from_csv = measure_full_build(data_directory)
    from_csv.print_row("From CSV", f"{_count_rows(data_directory):,} rows")
    parquet_directory = root / "parquet"
    for path in data_directory.glob("recordings/*/all.csv"):
        (directory := parquet_directory / "recordings" / path.parent.name).mkdir(0o777, True, True)
        duckdb.read_csv(str(path)).write_parquet(str(directory / "all.parquet"))
    own = {
        "csv": from_csv,
        "parquet": measure_full_build(parquet_directory).print_row("From Parquet"),
    }
    with duckdb.connect(data_directory / "warehouse.duckdb", read_only=True) as warehouse:
        samples = warehouse.sql("""
            SELECT driver_id, driver_id || trip_id AS trip_id, recorded_at::TIMESTAMP AS timestamp,
                latitude_deg AS latitude, longitude_deg AS longitude, speed_mps * 3.6 AS speed_kmh
            FROM cleaned_accelerations
        """)
        samples.write_csv(str(root / "peer.csv"))
        samples.write_parquet(str(root / "peer.parquet"))
    for file_format, usage in own.items():
        peer = measure_function(baselines.run_peer, root / f"peer.{file_format}")
        peer.print_row(f"Peer, from {file_format}", f"{peer.wall_s / usage.wall_s:.2f}× our time")


def benchmark_many_drivers(root: Path, size: float) -> None:
    """Time 10,000 drivers of 10,000 rows each."""
    data_directory = create_fleet(root, round(10_000 * size), 3.1)
    _compare_with_floor(data_directory, "Full build")
    with add_last_day(data_directory, 50):
        print_stage_rows(measure_run(data_directory).print_row("A night on which 50 drove"))
    for command in ("scores", "status"):
        measure_command(command, "--data", data_directory).print_row(f"`gg {command}`")


def benchmark_long_driver(root: Path, size: float) -> None:
    """Time one driver with ten times the rows."""
    short, long = (create_fleet(root, 1, PAPER_HOURS * size * times) for times in (1, 10))
    short_usage, tenfold = measure_full_build(short), measure_full_build(long)
    short_usage.print_row(f"{_count_rows(short):,} rows")
    tenfold.print_row(
        f"{_count_rows(long):,} rows", f"{tenfold.wall_s / short_usage.wall_s:.1f}× the time"
    )


def benchmark_cluster(root: Path, size: float) -> None:
    """Time a loopback Dask cluster on a quarter of the paper's fleet; CPU and memory: client."""
    from distributed import LocalCluster

    data_directory = create_fleet(root, PAPER_DRIVER_COUNT // 4, PAPER_HOURS * size)
    local = measure_full_build(data_directory).print_row("Local pool")
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as dask:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", dask.scheduler_address]
        options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        one_thread, workers = os.environ | {"OMP_NUM_THREADS": "1"}, []
        try:
            for count in (1, 2):
                workers.append(
                    subprocess.Popen(
                        [*command, *options], env=one_thread, stderr=subprocess.DEVNULL
                    )
                )
                dask.wait_for_workers(count)
                usage = measure_full_build(data_directory, "--scheduler", dask.scheduler_address)
                usage.print_row(
                    f"{count} Dask worker(s)", f"{usage.wall_s / local.wall_s:.2f}× the local pool"
                )
        finally:
            for worker in workers:
                worker.kill()
