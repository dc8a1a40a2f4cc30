"""Baselines for the timings. Each runs in its own process, with its own imports."""

from pathlib import Path


def convert_with_duckdb(data_directory: str) -> None:
    """Convert the CSV recordings to one zstd Parquet file: the floor of the timings."""
    import duckdb

    duckdb.execute("SET preserve_insertion_order = false")
    target = Path(data_directory, "floor.parquet")
    duckdb.read_csv(f"{data_directory}/recordings/**/*.csv").write_parquet(
        str(target), compression="zstd"
    )
    target.unlink()


def run_peer(file: str) -> None:
    """Score each driver with `insurance-telematics`, from a `file` that has trip ids."""
    import insurance_telematics as it

    it.aggregate_to_driver(it.extract_trip_features(it.clean_trips(it.load_trips(file))))
