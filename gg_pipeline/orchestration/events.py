"""Log the difference between the store and what a Dagster instance knows of it.

An event costs about a millisecond, so a partition is logged only if its data version differs from
the last one logged, or if Dagster expects an event for it.
"""

import time
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from gg_pipeline.hashing import hash_values
from gg_pipeline.orchestration import internals, partitions
from gg_pipeline.orchestration.asset_graph import ASSETS, Asset, list_step_assets
from gg_pipeline.orchestration.metadata import Metadata, describe_asset, describe_partitions
from gg_pipeline.orchestration.namespace import Namespace
from gg_pipeline.pipeline.partitions import get_partitions
from gg_pipeline.storage.store import Store

_INPUTS_TAG = "gg_pipeline/inputs"
_MATERIALIZATION = dg.DagsterEventType.ASSET_MATERIALIZATION


@dataclass
class EventReporter:
    """Logs materializations and failures in one Dagster run.

    Attributes:
        namespace: The data directory's names.
        instance: The instance that holds the run.
        run: The run.
        selected_partitions: The partitions that the user asked for, which are logged even if they
            are unchanged. None in this project's own jobs, which select nothing.
        started_at: When reporting began, as Unix time.
    """

    namespace: Namespace
    instance: dg.DagsterInstance
    run: dg.DagsterRun
    selected_partitions: Collection[str] | None = None
    started_at: float = field(default_factory=time.time)
    _latest_versions: dict[dg.AssetKey, tuple[str, str]] = field(default_factory=dict)
    _logged_versions: dict[str, dict[str | None, str]] = field(default_factory=dict)

    def report_step(self, store: Store, step: str) -> dict[str, str]:
        """Log the committed output of `step`. Return the failure message of each failed driver."""
        failures: dict[str, str] = {}
        for asset in list_step_assets(step):
            if asset.is_partitioned:
                failures |= self._report_partitions(store, asset)
            else:
                self._report_whole_asset(store, asset)
        return failures

    def report_step_failure(self, step: str) -> None:
        """Mark the step's unpartitioned assets as attempted, so that they fail with the run."""
        keys = [self._get_key(a) for a in list_step_assets(step) if not a.is_partitioned]
        self.store_events(step, [internals.PlannedMaterialization(key) for key in keys])

    def store_events(self, step: str, events: list[Any]) -> None:
        """Write `events` to the run's log."""
        internals.store_asset_events(
            self.instance, self.run, self.namespace.qualify_name(step), events
        )
        for key in {event.asset_key for event in events}:
            self._latest_versions.pop(key, None)

    def _get_latest_version(self, key: dg.AssetKey) -> tuple[str, str]:
        if key not in self._latest_versions:
            self._latest_versions[key] = internals.get_latest_version(self.instance, key)
        return self._latest_versions[key]

    def _report_whole_asset(self, store: Store, asset: Asset) -> None:
        key = self._get_key(asset)
        contents = [store.get_version(table) for table in asset.stored_tables]
        version = hash_values(contents) if contents else store.manifest.snapshot
        inputs = [sorted(self._get_logged_versions(n).items()) for n in sorted(asset.dependencies)]
        tags = {
            internals.DATA_VERSION_TAG: version,
            _INPUTS_TAG: hash_values(asset.code_version, inputs),
        }
        # A backfill waits for its own run's event, even if another run has logged one since.
        is_own_job = self.run.job_name in self.namespace.job_names
        is_selected = not is_own_job and key in (self.run.asset_selection or ())
        if not is_selected and self._is_logged(key, tags):
            return
        event = dg.AssetMaterialization(
            key, metadata=describe_asset(store, asset), tags=self._build_provenance(asset) | tags
        )
        self.store_events(asset.step, [event])
        self._logged_versions[asset.name] = {None: version}

    def _is_logged(self, key: dg.AssetKey, tags: Mapping[str, str]) -> bool:
        """Return whether the last materialization has `tags`, and none was planned after it."""
        logged = next(iter(self.instance.fetch_materializations(key, 1).records), None)
        if not (logged and logged.asset_materialization):
            return False
        planned = self.instance.get_latest_planned_materialization_info(key)
        is_expected = planned is not None and planned.storage_id > logged.storage_id
        return not is_expected and tags.items() <= (logged.asset_materialization.tags or {}).items()

    def _report_partitions(self, store: Store, asset: Asset) -> dict[str, str]:
        key = self._get_key(asset)
        current = get_partitions(store, asset.stored_tables)
        partitions.add_partitions(self.namespace, self.instance, current)
        logged, details = self._get_logged_versions(asset.name), describe_partitions(store, asset)
        attempts = internals.find_attempting_runs(self.instance, key)
        inputs = [self._get_logged_versions(name) for name in sorted(asset.dependencies)]
        provenance, events, failures = self._build_provenance(asset), [], {}
        for driver, partition in current.items():
            if partition.failure:
                failures[driver] = partition.failure
                continue
            metadata: Metadata = {"dagster/partition_row_count": partition.row_count}
            metadata |= details.get(driver, {})
            input_versions = [each.get(driver) or each.get(None) for each in inputs]
            version = hash_values(asset.code_version, input_versions, partition.content, metadata)
            is_expected = driver in attempts or driver in (self.selected_partitions or ())
            if is_expected or version != logged.get(driver):
                tags = provenance | {internals.DATA_VERSION_TAG: version}
                events.append(dg.AssetMaterialization(key, None, metadata, driver, tags))
                logged[driver] = version
        self.store_events(asset.step, events)
        self._report_failures(asset, failures, attempts)
        return failures

    def _report_failures(
        self, asset: Asset, failures: Mapping[str, str], attempting_run_ids: Mapping[str, str]
    ) -> None:
        """Dagster shows a partition as failed only if a failed run planned it last.

        The run that met the failure goes on to publish the other drivers, so a companion run
        carries the failed partitions.
        """
        key, events = self._get_key(asset), list[Any]()
        for driver, message in failures.items():
            observed = self.instance.fetch_observations(
                dg.AssetRecordsFilter(key, asset_partitions=[driver]), 1
            ).records
            if not (
                observed
                and observed[0].run_id == attempting_run_ids.get(driver)
                and observed[0].asset_observation
                and observed[0].asset_observation.description == message
            ):
                events.append(internals.PlannedMaterialization(key, driver))
                events.append(dg.AssetObservation(key, message, {"error": message}, driver))
        if events:
            run = self._get_companion_run(failures)
            step_key = self.namespace.qualify_name(asset.step)
            internals.store_asset_events(self.instance, run, step_key, events)

    def _get_companion_run(self, failures: Mapping[str, str]) -> dg.DagsterRun:
        run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, self.run.run_id))
        if run := self.instance.get_run_by_id(run_id):
            return run
        job_name = self.namespace.qualify_name("failed_drivers")
        run = self.instance.add_run(dg.DagsterRun(job_name, run_id, tags=self.namespace.run_tags))
        lines = [f"Driver {driver!r}: {message}" for driver, message in failures.items()]
        self.instance.report_run_failed(run, "\n".join(lines))
        return run

    def _build_provenance(self, asset: Asset) -> dict[str, str]:
        """Return the tags from which Dagster tells whether a materialization has gone stale."""
        tags = {
            internals.CODE_VERSION_TAG: asset.code_version,
            internals.DATA_VERSION_IS_USER_PROVIDED_TAG: "true",
        }
        if backfill_id := self.run.tags.get(internals.BACKFILL_ID_TAG):
            tags[internals.BACKFILL_ID_TAG] = backfill_id
        for key in self.namespace.list_dependency_keys(asset):
            version, pointer = self._get_latest_version(key)
            tags[internals.get_input_data_version_tag(key)] = version
            tags[internals.get_input_event_pointer_tag(key)] = pointer
        return tags

    def _get_logged_versions(self, name: str) -> dict[str | None, str]:
        """Return the last data version of each partition; under None for a whole asset."""
        if name not in self._logged_versions:
            key, tag = self._get_key(ASSETS[name]), internals.DATA_VERSION_TAG
            if ASSETS[name].is_partitioned:
                storage = self.instance.event_log_storage
                tags = storage.get_latest_tags_by_partition(key, _MATERIALIZATION, [tag])
                self._logged_versions[name] = {driver: each[tag] for driver, each in tags.items()}
            else:
                version, _ = self._get_latest_version(key)
                self._logged_versions[name] = {None: version}
        return self._logged_versions[name]

    def _get_key(self, asset: Asset) -> dg.AssetKey:
        return self.namespace.get_asset_key(asset.name)
