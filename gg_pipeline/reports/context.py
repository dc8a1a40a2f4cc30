"""The input of every page."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from gg_pipeline.risk import Reference
from gg_pipeline.settings import Settings


@dataclass(frozen=True)
class ReportContext:
    """Tables by name, and what they were computed with. The plots accept it as an assessment."""

    tables: Mapping[str, pd.DataFrame]
    settings: Settings
    reference: Reference | None = None
    is_simulated: bool = False

    def __getitem__(self, name: str, /) -> pd.DataFrame:
        return self.tables[name]
