"""The declaration of a stage: a function from tables to tables."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from gg_pipeline.schemas.table import Column, Table
from gg_pipeline.storage.arrow_rows import Rows

if TYPE_CHECKING:
    from gg_pipeline.pipeline.stage_inputs import StageInputs

StageOutputs: TypeAlias = Mapping[str, Rows]
"""Rows by table name. A declared output that is missing has no rows."""
StageFunction: TypeAlias = Callable[["StageInputs"], StageOutputs]


class Partitioning(Enum):
    """The unit in which a stage's output is recomputed."""

    FLEET = "fleet"
    """Whole tables."""
    DRIVER = "driver"
    """A driver's rows. The function is called on batches of stale drivers."""
    TRIP = "trip"
    """As DRIVER, but only new samples are read, and the rows of other trips are kept."""


@dataclass(frozen=True, eq=False)
class Stage:
    """A stage. Its function reads only what is declared here, and never calls another stage.

    Attributes:
        function: Computes the outputs. Its name is the stage's, and its docstring is shown in the
            UI. It is called in worker processes, so it must be importable.
        version: Increment it whenever the same inputs would give another output.
        group: Where the UI draws its assets.
        inputs: The tables that it reads. A per-driver stage sees its own drivers' rows of those
            that have `driver_id`.
        outputs: The tables that it writes, which no other stage does.
        partitioning: The unit of recomputation.
        settings: The settings that it reads, as `section` or `section.key`.
        peer_inputs: Tables that it reads for all drivers, to fit or to compare. A run that is
            limited to some drivers leaves their changes for the next full run.
        sources: The input files or directories that it parses.
        is_stateful: Whether it sees its previous output even after its version, settings or
            fleet-wide inputs have changed.
        extends_published: Whether its previous output is the one last published. A history
            thereby never records a result that was not published.
        fits_reference: Whether a run with `refit` recomputes it although it is not stale.
        admits_drivers: Whether it determines the known drivers. A limited run defers its inputs.
        cost_s: Rough CPU time per driver and per million of their rows, for batching.
    """

    function: StageFunction
    version: int
    group: str
    inputs: tuple[Table, ...]
    outputs: tuple[Table, ...]
    partitioning: Partitioning = Partitioning.FLEET
    settings: tuple[str, ...] = ()
    peer_inputs: tuple[Table, ...] = ()
    sources: tuple[str, ...] = ()
    is_stateful: bool = False
    extends_published: bool = False
    fits_reference: bool = False
    admits_drivers: bool = False
    cost_s: tuple[float, float] = (0, 0)

    @property
    def name(self) -> str:
        """The function's name."""
        return self.function.__name__

    @property
    def description(self) -> str:
        """The function's docstring."""
        return inspect.getdoc(self.function) or ""

    @property
    def is_per_driver(self) -> bool:
        """Whether it has a partition per driver."""
        return self.partitioning is not Partitioning.FLEET

    @cached_property
    def shard_index(self) -> Table | None:
        """The input that lists the shards that it reads, if any."""
        return next((table for table in self.inputs if table.is_shard_index), None)

    @cached_property
    def partition_table(self) -> Table:
        """The working table that records what each driver's partition was computed from."""
        columns = (
            Column("driver_id", "VARCHAR", "The driver."),
            Column("version", "VARCHAR", "A hash of the method and of all inputs."),
            Column(
                "strict_version", "VARCHAR", "The same without the inputs that can be deferred."
            ),
            Column("method", "VARCHAR", "A hash of what must be equal for old rows to be reused."),
            Column("shard_files", "VARCHAR[]", "The sample shards that a TRIP stage has read."),
        )
        return Table(f"{self.name}_partitions", "Data versions.", ("driver_id",), columns)

    def __repr__(self) -> str:
        return f"<Stage {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from gg_pipeline.pipeline.graph import get_stage

        return get_stage, (self.name,)
