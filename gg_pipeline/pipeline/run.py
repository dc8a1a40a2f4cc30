"""Open a run: the store, the settings, the sources and the workers that its stages use."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from gg_pipeline.exceptions import GGError
from gg_pipeline.pipeline.graph import STAGES, TABLES
from gg_pipeline.pipeline.options import RunOptions
from gg_pipeline.pipeline.sources import Source, find_sources
from gg_pipeline.pipeline.workers import Threads, Workers
from gg_pipeline.schemas.operations import REFERENCE
from gg_pipeline.settings import OperationSettings, Settings
from gg_pipeline.storage.erasure import apply_tombstones
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.session import open_store
from gg_pipeline.storage.store import Store


@dataclass(frozen=True)
class Run:
    """What stages run with. Its only state is the store, so each step can open its own."""

    store: Store
    settings: Settings
    sources: Mapping[str, Source]
    workers: Workers
    options: RunOptions

    @property
    def directory(self) -> DataDirectory:
        """The data directory, which an assessment in memory lacks."""
        assert self.store.directory is not None
        return self.store.directory


@contextmanager
def open_run(directory: DataDirectory, options: RunOptions | None = None) -> Iterator[Run]:
    """Yield a run that holds the lock of the store in `directory`.

    A limited run covers the whole fleet if no reference has been published, or if tables must be
    rebuilt.

    Raises:
        GGError: An input that was present is missing, and its removal is not confirmed.
    """
    options = options or RunOptions()
    settings = Settings.read(directory.settings)
    operations = settings.operations
    if options.scheduler:
        operations = operations.model_copy(update={"scheduler": options.scheduler})
    with open_store(directory) as store:
        sources = find_sources(directory)
        _drop_undeclared_tables(store)
        apply_tombstones(store, TABLES.values())
        _require_known_inputs(store, sources, options)
        _reset_damaged_stages(store)
        lacks_reference = REFERENCE.name not in store.manifest.published
        if store.manifest.requires_full_run or (lacks_reference and not options.admits_nobody):
            options = replace(options, drivers=None)
        with open_workers(operations) as workers:
            yield Run(store, settings, sources, workers, options)


@contextmanager
def open_workers(
    settings: OperationSettings, *, show_progress: bool = True, in_memory: bool = False
) -> Iterator[Workers]:
    """Yield the workers that `settings` selects; threads if the store is `in_memory`."""
    with ExitStack() as stack:
        # One thread, as in the workers: the same sums in the same order give the same numbers.
        stack.enter_context(threadpool_limits(1))
        workers = Workers(settings.workers, show_progress=show_progress)
        if settings.scheduler:
            from gg_pipeline.pipeline.cluster import Cluster

            timeout_s = settings.scheduler_timeout_s
            workers = Cluster(settings.scheduler, timeout_s, show_progress=show_progress)
        yield stack.enter_context(closing(Threads(workers) if in_memory else workers))


def _require_known_inputs(store: Store, sources: Mapping[str, Source], options: RunOptions) -> None:
    manifest = store.manifest
    missing = sorted(set(manifest.input_names).difference(sources))
    if missing and not options.confirm_removals:
        raise GGError(
            f"{' and '.join(missing)} existed at the last run and cannot be found now, so nothing "
            "was published. Restore it, or confirm with `gg run --confirm-removals`."
        )
    if manifest.input_names != sorted(sources):
        manifest.input_names = sorted(sources)
        store.commit()


def _reset_damaged_stages(store: Store) -> None:
    """Drop the replaceable output of each stage that has lost a table, so that it is stale."""
    manifest = store.manifest
    if not manifest.damaged_tables:
        return
    for stage in STAGES:
        tables = (*stage.outputs, stage.partition_table)
        if any(table.name in manifest.damaged_tables for table in tables):
            manifest.stage_versions.pop(stage.name, None)
            for table in tables:
                if not table.is_irreplaceable:
                    manifest.tables.pop(table.name, None)
    manifest.damaged_tables, manifest.requires_full_run = [], True
    store.commit()


def _drop_undeclared_tables(store: Store) -> None:
    """Drop the tables of an earlier release's stages, which no erasure would reach."""
    for name in store.manifest.tables.keys() - TABLES.keys():
        del store.manifest.tables[name]
