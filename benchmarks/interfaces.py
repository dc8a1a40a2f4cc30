"""Benchmarks of the commands, the readers and the Python API, on small and large inputs."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.fleets import SEED, create_fleet, get_city, write_city_map
from benchmarks.measurement import measure_command, measure_full_build, measure_function
from benchmarks.scale import PAPER_DRIVER_COUNT, PAPER_HOURS


def _time_call(
    case: str, function: Callable[[], object], remark: Callable[[float], str] | None = None
) -> float:
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    function()
    wall_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
    print(
        f"| {case} | {wall_s:.2f} | {cpu_s:.2f} | | {remark(wall_s) if remark else ''} |",
        flush=True,
    )
    return wall_s


def run_backfill(data_directory: str) -> None:
    """Run the UI's backfill of every driver's `scores`, on Dagster's own event log."""
    import dagster as dg

    from gg_pipeline import build_definitions
    from gg_pipeline.storage.paths import DataDirectory

    data = DataDirectory(Path(data_directory))
    job = build_definitions(data.root).resolve_implicit_global_asset_job_def()
    with dg.DagsterInstance.from_config(str(data.dagster_home)) as instance:
        keys = instance.get_dynamic_partitions("drivers")
        ends = {"start": keys[0], "end": keys[-1]}
        tags = {f"dagster/asset_partition_range_{end}": key for end, key in ends.items()}
        job.execute_in_process(
            instance=instance, asset_selection=[dg.AssetKey("scores")], tags=tags
        )


def benchmark_commands(root: Path, size: float) -> None:
    """Time the commands, on five single drives and on the paper's fleet."""
    measure_command("--help").print_row("`gg --help`")
    shutil.rmtree(root / "demo", ignore_errors=True)
    measure_command("demo", "--data", root).print_row("`gg demo`")
    fleets = {
        "small": create_fleet(root, 5, 2),
        "large": create_fleet(root, PAPER_DRIVER_COUNT, PAPER_HOURS * size),
    }
    for name, data_directory in fleets.items():
        measure_full_build(data_directory).print_row(f"Full build, {name}")
        for case, arguments in {
            "`gg scores`": ["scores"],
            "`gg status`": ["status"],
            "Drawing every page": ["run"],
            "`gg run`, no page changed": ["run"],
            "`gg export --scores-only`": [
                "export",
                root / "out.duckdb",
                "--overwrite",
                "--scores-only",
            ],
            "`gg export`": ["export", root / "out.duckdb", "--overwrite"],
        }.items():
            measure_command(*arguments, "--data", data_directory).print_row(f"{case}, {name}")
        measure_function(run_backfill, data_directory).print_row(
            f"Backfill run of all drivers, {name}"
        )
    (root / "out.duckdb").unlink()

    rng = np.random.default_rng(SEED)
    from gg_pipeline.schemas.classification import MODEL_INPUTS, STYLES

    for rows in (50, round(5_000 * size)):
        features = pd.DataFrame(rng.uniform(size=(rows, 5)), columns=MODEL_INPUTS)
        rated = features.mean(axis=1) + rng.normal(0, 0.05, rows)
        features.assign(style=pd.qcut(rated, 3, STYLES)).to_csv(root / "t.csv", index=False)
        measure_command("compare", root / "t.csv", "--label", "style").print_row(
            f"`gg compare`, {rows:,} rows"
        )


def benchmark_formats(root: Path, size: float) -> None:
    """Time each reader, on the same simulated drive."""
    from gg_pipeline.io import read_recording
    from gg_pipeline.settings import ReadingSettings
    from gg_pipeline.simulation import Driver, simulate_driver
    from gg_pipeline_tests.exports import DEVICE, WRITERS

    def read(path: Path) -> int:
        return sum(map(len, read_recording(path, ReadingSettings(), with_driver_id=False).batches))

    for hours in (0.5, 50 * size):
        drives = simulate_driver(Driver("d"), get_city(), hours=hours, seed=SEED, device=DEVICE)
        drives = drives.round(dict.fromkeys(drives.select_dtypes("float"), 7))
        data_directory = root / f"formats-{hours:g}h"
        shutil.rmtree(data_directory, ignore_errors=True)
        data_directory.mkdir(parents=True)
        for name, write in WRITERS.items():
            write(drives, path := data_directory / name)
            rows = read(path)
            _time_call(
                f"{name}, {rows:,} rows",
                lambda p=path: read(p),
                lambda s, n=rows: f"{1e6 * s / n:.2f} µs a row",
            )


def benchmark_python_api(root: Path, size: float) -> None:
    """Time `assess`, the mixture sweep, and a city-sized map."""
    from threadpoolctl import threadpool_limits

    from gg_pipeline import assess
    from gg_pipeline.risk.mixtures import sweep_mixtures
    from gg_pipeline.simulation import simulate_fleet

    small, large = (simulate_fleet(*shape, SEED).recordings for shape in ((5, 2), (20, 80 * size)))
    _time_call(f"`assess`, 5 drivers, {len(small):,} rows, first call", lambda: assess(small))
    assessments = []
    _time_call(
        f"`assess`, 20 drivers, {len(large):,} rows", lambda: assessments.append(assess(large))
    )
    streets = write_city_map(
        root / "city.osm.pbf", small["latitude"].mean(), small["longitude"].mean()
    )
    _time_call(
        f"`assess`, 5 drivers, map of {streets:,} streets",
        lambda: assess(small, roads=root / "city.osm.pbf"),
    )

    from gg_pipeline_tests import naive_pipeline

    points = assessments[0].cleaned_accelerations[["lateral_g", "longitudinal_g"]].to_numpy()
    points = points[assessments[0].reference.safe_area.is_risky(*points.T)][:70_000]
    with threadpool_limits(1):
        own_s = _time_call(
            f"Mixture sweep, {len(points):,} samples", lambda: sweep_mixtures(*points.T, 30)
        )
        _time_call(
            "scikit-learn's",
            lambda: naive_pipeline.sweep_mixtures(points.astype(float)),
            lambda s: f"{s / own_s:.0f}× as long",
        )
