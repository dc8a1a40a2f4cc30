"""One multi-asset for each stage, and the assets `warehouse` and `reports`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from gg_pipeline.orchestration import checks, partitions
from gg_pipeline.orchestration.asset_graph import (
    ASSETS,
    WAREHOUSE,
    Asset,
    get_source_name,
    list_step_assets,
)
from gg_pipeline.orchestration.events import EventReporter
from gg_pipeline.orchestration.history import clean_instance
from gg_pipeline.orchestration.internals import suppress_automatic_materializations
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.orchestration.resources import FleetConfig
from gg_pipeline.pipeline.graph import STAGES
from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.pipeline.run import open_run
from gg_pipeline.pipeline.steps import STEPS, Step, track_run

_SOURCES_GROUP = "inputs"


def build_assets(namespace: Namespace) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    """Return a definition for each step, and an external asset for each input."""
    sources = sorted({source for asset in ASSETS.values() for source in asset.sources})
    external_specs = [
        dg.AssetSpec(
            namespace.get_asset_key(get_source_name(source)),
            description=f"`{source}` in the data directory.",
            group_name=namespace.qualify_name(_SOURCES_GROUP),
        )
        for source in sources
    ]
    return [*external_specs, *(_build_step(namespace, step) for step in STEPS)]


def _build_spec(namespace: Namespace, step: Step, asset: Asset) -> dg.AssetSpec:
    table = asset.table
    columns = (
        [dg.TableColumn(c.name, c.type, c.description) for c in table.columns] if table else []
    )
    spec = dg.AssetSpec(
        namespace.get_asset_key(asset.name),
        deps=namespace.list_dependency_keys(asset),
        description=f"{table.description}\n\n{step.description}" if table else step.description,
        metadata={"dagster/column_schema": dg.TableSchema(columns)} if table else None,
        group_name=namespace.qualify_name(step.group),
        code_version=asset.code_version,
        partitions_def=namespace.partitions if asset.is_partitioned else None,
        skippable=True,
    )
    return spec.with_io_manager_key(namespace.io_manager_key)


def _build_step(namespace: Namespace, step: Step) -> dg.AssetsDefinition:
    check_specs = [
        checks.build_check_spec(namespace, c) for c in checks.list_step_checks(step.name)
    ]

    @dg.multi_asset(
        name=namespace.qualify_name(step.name),
        description=step.description,
        specs=[_build_spec(namespace, step, asset) for asset in list_step_assets(step.name)],
        check_specs=check_specs,
        can_subset=True,
        required_resource_keys={namespace.config_key},
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def execute_step(context: dg.AssetExecutionContext) -> Iterator[Any]:
        _execute_step(namespace, step, context)
        with suppress_automatic_materializations(context):
            for key in context.selected_asset_keys:
                yield dg.MaterializeResult(asset_key=key)
            for spec in check_specs:
                if spec.key in context.selected_asset_check_keys:
                    yield dg.Output(None, spec.get_python_identifier())

    return execute_step


def _execute_step(namespace: Namespace, step: Step, context: dg.AssetExecutionContext) -> None:
    """Commit the step's output, and only then log its materializations and checks."""
    instance, dagster_run, directory = context.instance, context.run, namespace.directory
    config: FleetConfig = getattr(context.resources, namespace.config_key)
    is_own_job = dagster_run.job_name in namespace.job_names
    selected = partitions.get_run_partitions(namespace, instance, dagster_run)
    is_manual_run = namespace.is_manual_run(dagster_run)
    options = _choose_options(context, config, selected, is_manual_run=is_manual_run)
    reporter = EventReporter(namespace, instance, dagster_run, None if is_own_job else selected)
    starts_run = is_own_job and step is STEPS[0]
    try:
        with (
            _forward_logs(context),
            track_run(directory, marks_start=starts_run),
            open_run(directory, options) as run,
        ):
            failures = {}
            if context.selected_asset_keys:
                step.execute(run)
                if step.name == WAREHOUSE and run.settings.operations.retention_days:
                    for stage in STAGES:  # Expiry has changed their output.
                        reporter.report_step(run.store, stage.name)
                        checks.report_checks(reporter, run, stage.name)
                failures = reporter.report_step(run.store, step.name)
            checks.report_checks(reporter, run, step.name)
            if step.name == WAREHOUSE:
                clean_instance(namespace, instance, run, dagster_run.run_id)
    except Exception:
        reporter.report_step_failure(step.name)
        raise
    # A backfill waits indefinitely for a partition that a successful run has left out.
    if is_manual_run and (failed := sorted(failures.keys() & (selected or ()))):
        lines = [f"Driver {driver!r}: {failures[driver]}" for driver in failed]
        raise dg.Failure("\n".join(lines), allow_retries=False)


def _choose_options(
    context: dg.AssetExecutionContext,
    config: FleetConfig,
    selected_partitions: frozenset[str] | None,
    *,
    is_manual_run: bool,
) -> RunOptions:
    assets = [ASSETS[key.path[-1]] for key in context.selected_asset_keys]
    drivers = None if config.drivers is None else frozenset(config.drivers)
    is_configured = config.whole_fleet or drivers is not None
    if not is_configured and any(asset.is_partitioned for asset in assets):
        drivers = selected_partitions
    return RunOptions(
        drivers=None if config.whole_fleet else drivers,
        newcomers=config.newcomers,
        refit=config.refit or is_manual_run,
        confirm_removals=config.confirm_removals,
        reports=config.reports,
        scheduler=config.scheduler,
    )


@contextmanager
def _forward_logs(context: dg.AssetExecutionContext) -> Iterator[None]:
    """Show the package's log records in the run's log."""

    class RunLogHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            context.log.log(record.levelno, self.format(record))

    logger, handler = logging.getLogger("gg_pipeline"), RunLogHandler(logging.INFO)
    previous_level = logger.level
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
