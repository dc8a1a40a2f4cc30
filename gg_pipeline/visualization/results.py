"""The input of the plot functions: an assessment, or any object that offers the same tables."""

from typing import Protocol

import pandas as pd

from gg_pipeline.exceptions import InputError
from gg_pipeline.risk import Reference
from gg_pipeline.settings import Settings


class Results(Protocol):
    """The part of `gg_pipeline.Assessment` that the plots read."""

    @property
    def reference(self) -> Reference | None:
        """The reference that the scores were measured against."""

    @property
    def settings(self) -> Settings:
        """The settings that the tables were computed with."""

    def __getitem__(self, name: str, /) -> pd.DataFrame: ...


def select_rows(assessment: Results, table_name: str, driver_id: str | None) -> pd.DataFrame:
    """Return one driver's rows of a table, or all rows if `driver_id` is None.

    Raises:
        InputError: `driver_id` is not a driver of the assessment.
    """
    rows = assessment[table_name]
    if driver_id is None:
        return rows
    is_selected = (rows["driver_id"] == driver_id).to_numpy()
    if not is_selected.any() and not (assessment["driver_status"]["driver_id"] == driver_id).any():
        raise InputError(f"The assessment has no driver with driver_id={driver_id!r}.")
    return rows if is_selected.all() else rows[is_selected]
