"""Convert raw rows to a device-independent G-G signal at 1 Hz."""

from gg_pipeline.preprocessing.accounting import OUTCOMES
from gg_pipeline.preprocessing.cleaning import clean_rows
from gg_pipeline.preprocessing.duplicates import MAX_CLOCK_OFFSET_S
from gg_pipeline.preprocessing.tables import CleaningResult
from gg_pipeline.preprocessing.thinning import thin_samples

__all__ = ["MAX_CLOCK_OFFSET_S", "OUTCOMES", "CleaningResult", "clean_rows", "thin_samples"]
