"""The names under which one data directory appears in a Dagster instance, which may be shared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from gg_pipeline.orchestration.asset_graph import ASSETS, Asset, get_source_name
from gg_pipeline.orchestration.internals import IMPLICIT_ASSET_JOB_NAME
from gg_pipeline.pipeline.sources import RECORDINGS
from gg_pipeline.storage.paths import DataDirectory

_OWNER_TAG = "gg_pipeline/namespace"
ACTIVE_STATUSES = [
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]


@dataclass(frozen=True)
class Namespace:
    """A data directory in a Dagster project.

    Attributes:
        directory: The data directory.
        key_prefix: The prefix of its asset keys and of all its other Dagster names.
        upstream: The host project's asset that writes the recordings, if any.
    """

    directory: DataDirectory
    key_prefix: tuple[str, ...] = ()
    upstream: dg.AssetKey | None = None

    def get_asset_key(self, name: str) -> dg.AssetKey:
        """Return the key of the asset called `name`."""
        return dg.AssetKey([*self.key_prefix, name])

    def qualify_name(self, name: str) -> str:
        """Return the name of a job, op, schedule, sensor, resource or partitions definition."""
        return re.sub(r"\W", "_", "_".join([*self.key_prefix, name]))

    @cached_property
    def asset_keys(self) -> frozenset[dg.AssetKey]:
        """The keys of all materializable assets."""
        return frozenset(map(self.get_asset_key, ASSETS))

    @cached_property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        """One partition per driver."""
        return dg.DynamicPartitionsDefinition(name=self.qualify_name("drivers"))

    @property
    def config_key(self) -> str:
        """The key of the resource that holds a run's `FleetConfig`."""
        return self.qualify_name("gg_fleet")

    @property
    def io_manager_key(self) -> str:
        """The key of the IO manager that loads the tables."""
        return self.qualify_name("gg_io_manager")

    def list_dependency_keys(self, asset: Asset) -> list[dg.AssetKey]:
        """Return the keys of the assets and the external inputs that `asset` is computed from."""
        names = [*sorted(asset.dependencies), *map(get_source_name, asset.sources)]
        keys = [self.get_asset_key(name) for name in names]
        return [*keys, self.upstream] if self.upstream and RECORDINGS in asset.sources else keys

    @property
    def job_names(self) -> list[str]:
        """The names of the job for the whole fleet and of the job for some drivers."""
        return [self.qualify_name("assess_fleet"), self.qualify_name("score_drivers")]

    @property
    def run_tags(self) -> dict[str, str]:
        """The tags that mark a run as this namespace's own."""
        return {_OWNER_TAG: self.qualify_name("fleet")}

    def is_manual_run(self, run: dg.DagsterRun) -> bool:
        """Return whether `run` materializes a selection of these assets, and no other asset."""
        checked_keys = {key.asset_key for key in run.asset_check_selection or ()}
        selection = run.asset_selection or checked_keys
        is_own_selection = bool(selection) and selection <= self.asset_keys
        return run.job_name == IMPLICIT_ASSET_JOB_NAME and is_own_selection

    def owns_run(self, run: dg.DagsterRun) -> bool:
        """Return whether `run` is ours. A host's run is not, even if it uses our assets."""
        return self.run_tags.items() <= run.tags.items() or self.is_manual_run(run)

    def list_active_runs(self, instance: dg.DagsterInstance) -> Sequence[dg.RunRecord]:
        """Return our runs that are queued or executing."""
        records = instance.get_run_records(dg.RunsFilter(statuses=ACTIVE_STATUSES))
        return [record for record in records if self.owns_run(record.dagster_run)]
