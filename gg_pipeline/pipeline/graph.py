"""The graph of stages. Dagster's assets and `assess` are both generated from it."""

from functools import cache
from graphlib import TopologicalSorter

from gg_pipeline.pipeline.stage import Stage
from gg_pipeline.pipeline.stages import (
    alerts,
    classification,
    cleaning,
    events,
    history,
    ingestion,
    monitoring,
    reference,
    risk,
    scoring,
    side_inputs,
    spatial,
    status,
    validation,
)
from gg_pipeline.schemas import operations
from gg_pipeline.schemas.operations import KNOWN_DRIVERS, STAGE_FAILURES
from gg_pipeline.schemas.table import Table

_TOPICS = (
    ingestion,
    side_inputs,
    cleaning,
    reference,
    risk,
    events,
    scoring,
    history,
    monitoring,
    validation,
    spatial,
    classification,
    status,
)
_TOPIC_STAGES = [s for topic in _TOPICS for s in vars(topic).values() if isinstance(s, Stage)]
_DECLARED = (*_TOPIC_STAGES, *alerts.declare_collecting_stages(_TOPIC_STAGES))
_PRODUCERS = {table.name: stage for stage in _DECLARED for table in stage.outputs}


def get_producer(table: Table) -> Stage | None:
    """Return the stage that writes `table`, or None if a command or the executor does."""
    return _PRODUCERS.get(table.name)


def get_stage(name: str) -> Stage:
    """Return the stage called `name`."""
    return next(stage for stage in _DECLARED if stage.name == name)


def list_upstream_stages(stage: Stage) -> list[Stage]:
    """Return the stages that must run directly before `stage`."""
    tables = [*stage.inputs, *stage.peer_inputs]
    if stage.is_per_driver and not stage.admits_drivers:
        tables.append(KNOWN_DRIVERS)
    upstream = list(filter(None, map(get_producer, tables)))
    if STAGE_FAILURES in tables:
        upstream += [each for each in _DECLARED if each.is_per_driver]
    return list(dict.fromkeys(upstream))


@cache
def list_driver_ancestors(stage: Stage) -> frozenset[Stage]:
    """Return the per-driver stages whose failure for a driver blocks that driver in `stage`."""
    producers = filter(None, map(get_producer, stage.inputs))
    parents = [producer for producer in producers if producer.is_per_driver]
    return frozenset(parents).union(*map(list_driver_ancestors, parents))


STAGES = tuple(TopologicalSorter({s: list_upstream_stages(s) for s in _DECLARED}).static_order())
TABLES = {
    table.name: table
    for table in (
        *(
            table
            for stage in STAGES
            for table in (*stage.inputs, *stage.peer_inputs, *stage.outputs)
        ),
        *(stage.partition_table for stage in STAGES if stage.is_per_driver),
        operations.ALERT_DELIVERIES,
    )
}
"""Every table in the store, by name."""
