"""The layout of a data directory."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class DataDirectory:
    """A fleet's recordings, its other inputs, and everything computed from them."""

    root: Path

    @classmethod
    def locate(cls, path: Path | str | None = None) -> Self:
        """Resolve `path`, else `$GG_DATA`, else `./data`."""
        return cls(Path(path or os.environ.get("GG_DATA") or "data").expanduser().resolve())

    @property
    def recordings(self) -> Path:
        """The drivers' recordings and the shared files."""
        return self.root / "recordings"

    @property
    def vehicles(self) -> Path:
        """The vehicles' recordings."""
        return self.root / "vehicles"

    @property
    def settings(self) -> Path:
        """The optional settings file."""
        return self.root / "settings.toml"

    @property
    def warehouse(self) -> Path:
        """A symbolic link to the newest snapshot."""
        return self.root / "warehouse.duckdb"

    @property
    def reports(self) -> Path:
        """The HTML pages and GeoJSON files."""
        return self.root / "reports"

    @property
    def is_simulated(self) -> bool:
        """Whether the simulator wrote the inputs."""
        return (self.root / "SIMULATED.md").is_file()

    @property
    def demo(self) -> Path:
        """The demo's own data directory."""
        return self.root / "demo"

    @property
    def store(self) -> Path:
        """The product's own files."""
        return self.root / "store"

    @property
    def table_files(self) -> Path:
        """Immutable Parquet files. Snapshots of every store format refer to this path."""
        return self.store / "shelf"

    @property
    def replicas(self) -> Path:
        """A second copy of each file that cannot be rebuilt from the recordings."""
        return self.store / "replicas"

    @property
    def snapshots(self) -> Path:
        """Published DuckDB files."""
        return self.store / "snapshots"

    @property
    def unfinished_run_marker(self) -> Path:
        """An empty file that exists from the start of a run until a run publishes."""
        return self.store / "unfinished"

    @property
    def dagster_home(self) -> Path:
        """Dagster's instance."""
        return self.store / "dagster"
