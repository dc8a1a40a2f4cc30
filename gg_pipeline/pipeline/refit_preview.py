"""Compute the scores that a refit would give, without changing the store."""

from copy import deepcopy

import pandas as pd

from gg_pipeline.pipeline.executor import run_stage
from gg_pipeline.pipeline.graph import STAGES
from gg_pipeline.pipeline.options import STORED_ROWS_ONLY
from gg_pipeline.pipeline.reference import request_refit
from gg_pipeline.pipeline.run import Run, open_workers
from gg_pipeline.pipeline.sources import find_sources
from gg_pipeline.schemas.scores import DRIVER_SCORES
from gg_pipeline.settings import Settings
from gg_pipeline.storage.paths import DataDirectory
from gg_pipeline.storage.store import Store
from gg_pipeline.storage.table_store import MemoryTableStore


def preview_refit(directory: DataDirectory, store: Store) -> pd.DataFrame:
    """Return `driver_scores` after a refit. `store` is read, and every write stays in memory."""
    overlay, settings = Store(None, deepcopy(store.manifest)), Settings.read(directory.settings)
    overlay.files = MemoryTableStore(base=store.files)
    request_refit(overlay)
    with open_workers(settings.operations, in_memory=True) as workers:
        run = Run(overlay, settings, find_sources(directory), workers, STORED_ROWS_ONLY)
        for stage in STAGES:
            run_stage(run, stage)
            if DRIVER_SCORES in stage.outputs:
                break
    return overlay.read_frame(DRIVER_SCORES)
