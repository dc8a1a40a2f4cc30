"""The pipeline as Dagster assets, checks, jobs, a schedule and sensors: the only Dagster code."""

import warnings

import dagster as dg

warnings.filterwarnings("ignore", "Parameter `backfill_policy`", dg.BetaWarning)
warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheck", dg.PreviewWarning)
