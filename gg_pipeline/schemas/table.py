"""What a table declaration is, and the Arrow and pandas forms that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

SqlType = Literal[
    "VARCHAR", "BOOLEAN", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DATE", "TIMESTAMPTZ",
    "TIMESTAMP", "SMALLINT", "BLOB",
    "VARCHAR[]", "SMALLINT[]", "INTEGER[]", "BIGINT[]", "FLOAT[]", "DOUBLE[]",
]  # fmt: skip

_ARROW_ALIASES = {
    "VARCHAR": "string",
    "BOOLEAN": "bool",
    "INTEGER": "int32",
    "BIGINT": "int64",
    "FLOAT": "float32",
    "DOUBLE": "float64",
    "DATE": "date32",
    "TIMESTAMP": "timestamp[us]",
    "SMALLINT": "int16",
    "BLOB": "binary",
}


def _get_arrow_type(sql_type: str) -> pa.DataType:
    import pyarrow as pa

    if sql_type.endswith("[]"):
        return pa.list_(_get_arrow_type(sql_type.removesuffix("[]")))
    if sql_type == "TIMESTAMPTZ":
        return pa.timestamp("us", "UTC")
    return pa.type_for_alias(_ARROW_ALIASES[sql_type])


@dataclass(frozen=True)
class Column:
    """A column. Its name ends in its unit."""

    name: str
    type: SqlType
    description: str


@dataclass(frozen=True)
class Table:
    """A table's declaration.

    Attributes:
        name: Its name in the store and, if it is published, in the warehouse and in Dagster.
        description: The comment shown in the warehouse, the UI and the docs.
        key: The columns that identify a row. Rows are stored in their order.
        columns: All columns, in order.
        is_irreplaceable: Whether it cannot be rebuilt from the inputs, and so has a replica.
        is_shard_index: Whether its `file` column names further files in the store.
    """

    name: str
    description: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    is_irreplaceable: bool = False
    is_shard_index: bool = False

    def __hash__(self) -> int:
        return hash(self.name)

    @cached_property
    def has_driver_id(self) -> bool:
        """Whether its rows belong to drivers."""
        return "driver_id" in self.names

    @cached_property
    def names(self) -> list[str]:
        """The column names, in order."""
        return [column.name for column in self.columns]

    @cached_property
    def arrow_schema(self) -> pa.Schema:
        """The columns as Arrow types."""
        import pyarrow as pa

        return pa.schema([(column.name, _get_arrow_type(column.type)) for column in self.columns])

    def drop_times(self) -> Table:
        """Return this table without its dates and times."""
        columns = (c for c in self.columns if not c.type.startswith(("DATE", "TIME")))
        return replace(self, columns=tuple(columns))

    def empty(self) -> pd.DataFrame:
        """Return a frame with these columns and no rows."""
        frame: pd.DataFrame = self.arrow_schema.empty_table().to_pandas()
        return frame


DRIVER_ID = Column("driver_id", "VARCHAR", "The driver, exactly as named in the recordings.")
TRIP_ID = Column("trip_id", "VARCHAR", "The trip's start in UTC, such as 20250603T061502Z.")
LATITUDE = Column("latitude_deg", "DOUBLE", "WGS 84 latitude.")
LONGITUDE = Column("longitude_deg", "DOUBLE", "WGS 84 longitude.")
NEAR_TRIP_END = Column(
    "near_trip_end", "BOOLEAN", "Near an end of one of the driver's trips: the position is private."
)
PATTERN = Column("pattern", "VARCHAR", "One of the eight risky driving patterns.")

PATTERNS = (
    "acceleration",
    "braking",
    "left_cornering",
    "right_cornering",
    "left_turn_acceleration",
    "left_turn_braking",
    "right_turn_acceleration",
    "right_turn_braking",
)
