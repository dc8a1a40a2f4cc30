"""Simulated fleets on disk, in the layouts that users have. None has a map or ratings."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from pathlib import Path

from gg_pipeline.simulation import City, Driver, cast, simulate_driver, write_csv

SEED = 11
get_city = cache(partial(City, SEED))


def _write_driver(data_directory: Path, hours: float, layout: str, driver: Driver) -> None:
    rows = simulate_driver(driver, get_city(), hours=hours, seed=SEED)
    days = rows["timestamp"].dt.normalize()
    is_last = days == days.iloc[-1]
    last_day_directory = data_directory / "last_day" / driver.driver_id
    last_day_directory.mkdir(parents=True)
    write_csv(rows[is_last], last_day_directory / "last_day.csv")
    rows = rows[~is_last] if not is_last.all() else rows[:0]
    if layout == "single":
        write_csv(
            rows.assign(driver_id=driver.driver_id), data_directory / f"{driver.driver_id}.part"
        )
        return
    driver_directory = data_directory / "recordings" / driver.driver_id
    driver_directory.mkdir(parents=True)
    if layout == "driver":
        write_csv(rows, driver_directory / "all.csv")
    else:
        for day, part in rows.groupby(days):
            write_csv(part, driver_directory / f"{day:%Y-%m-%d}.csv")


def create_fleet(root: Path, drivers: int, hours: float, layout: str = "driver") -> Path:
    """Create or reuse a data directory with a file per `driver`, per `day`, or a `single` one.

    Each driver's last day is written outside `recordings/`, for `add_last_day`.
    """
    data_directory = root / f"{drivers}x{hours:g}h-{layout}"
    if not (data_directory / "done").exists():
        shutil.rmtree(data_directory, ignore_errors=True)
        (data_directory / "recordings").mkdir(parents=True)
        with ProcessPoolExecutor() as pool:
            list(
                pool.map(
                    partial(_write_driver, data_directory, hours, layout),
                    cast(drivers, SEED, "three_groups"),
                )
            )
        for number, part in enumerate(sorted(data_directory.glob("*.part"))):
            with (
                part.open("rb") as source,
                (data_directory / "recordings/all.csv").open("ab") as combined,
            ):
                if number:
                    source.readline()
                shutil.copyfileobj(source, combined)
            part.unlink()
        (data_directory / "done").touch()
    return data_directory


@contextmanager
def add_last_day(data_directory: Path, drivers: int | None = None) -> Iterator[None]:
    """Temporarily add the last day of the first `drivers` drivers, or of all."""
    days = sorted(data_directory.glob("last_day/*/last_day.csv"))[:drivers]
    added = [
        Path(shutil.copy(day, data_directory / "recordings" / day.parent.name)) for day in days
    ]
    try:
        yield
    finally:
        for path in added:
            path.unlink()


@contextmanager
def add_driver(data_directory: Path) -> Iterator[str]:
    """Temporarily add a copy of the first driver, and yield its id."""
    driver_directory = data_directory / "recordings" / "new-driver"
    shutil.copytree(min((data_directory / "recordings").iterdir()), driver_directory)
    try:
        yield driver_directory.name
    finally:
        shutil.rmtree(driver_directory)


def write_city_map(path: Path, latitude_deg: float, longitude_deg: float, side: int = 300) -> int:
    """Write an OpenStreetMap extract of a 30 km street grid, and return its street count."""
    import osmium
    from osmium.osm.mutable import Node, Way

    path.unlink(missing_ok=True)
    nodes_by_index = list(product(range(side), repeat=2))
    blocks = [(n, n + 1) for n, (_, column) in enumerate(nodes_by_index, 1) if column < side - 1]
    blocks += [(n, n + side) for n, (row, _) in enumerate(nodes_by_index, 1) if row < side - 1]
    with osmium.SimpleWriter(path) as writer:
        for number, (row, column) in enumerate(nodes_by_index, 1):
            east_deg, north_deg = (column - side / 2) / 700, (row - side / 2) / 1100
            writer.add_node(
                Node(id=number, location=(longitude_deg + east_deg, latitude_deg + north_deg))
            )
        for number, ends in enumerate(blocks, 1):
            tags = {"highway": "residential", "name": f"Street {number // 20}", "maxspeed": "50"}
            writer.add_way(Way(id=number, nodes=ends, tags=tags))
    return len(blocks)
