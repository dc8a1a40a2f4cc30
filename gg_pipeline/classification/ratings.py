"""Section 4.3: the rating sheet, median labels, and inter-rater agreement."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gg_pipeline.schemas.classification import MODEL_INPUTS, RATER_AGREEMENT, STYLES, TRAFFIC_LEVELS

LOW_AGREEMENT = 0.6

_CASE = ["driver_id", "trip_id"]
_COLUMNS = [*_CASE, "rater", "style", "traffic_level"]


def build_rating_sheet(features: pd.DataFrame) -> pd.DataFrame:
    """Return a row per trip of `features`, with empty columns for a rater to fill in."""
    context_columns = ["distance_km", "assumed_traffic", "sudden_accelerations", "sudden_brakings"]
    return (
        features.rename(columns={"traffic_level": "assumed_traffic"})
        .reindex(columns=[*_COLUMNS, *context_columns, *MODEL_INPUTS])
        .assign(rater="", style="", traffic_level="")
        .sort_values(_CASE, ignore_index=True)
        .round(2)
    )


def check_ratings(ratings: pd.DataFrame | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the normalized rows that give a style or a traffic level, and a message per problem.

    A row of `ratings` with no `trip_id` applies to the driver.
    """
    raw_ratings = pd.DataFrame() if ratings is None else ratings
    rows = raw_ratings.reindex(columns=_COLUMNS).astype("str").reset_index(drop=True)
    for column in ("trip_id", "rater", "style", "traffic_level"):
        rows[column] = rows[column].str.strip()
    rows = rows.mask(rows == "")

    messages = []
    for column, allowed in (("style", STYLES), ("traffic_level", TRAFFIC_LEVELS)):
        lowered = rows[column].str.lower()
        unknown = rows[column][lowered.notna() & ~lowered.isin(allowed)]
        if len(unknown):
            messages.append(
                f"Ignored {len(unknown)} unknown {column} value(s): {format_values(unknown)}. "
                f"Write one of {', '.join(allowed)}."
            )
        rows[column] = lowered.where(lowered.isin(allowed))

    rows = rows.dropna(subset=["style", "traffic_level"], how="all")
    if missing_id_count := rows["driver_id"].isna().sum():
        messages.append(f"Ignored {missing_id_count} rating(s) with no driver_id. Fill it in.")
    rows = rows.dropna(subset="driver_id").sort_values(_COLUMNS, ignore_index=True)

    votes = rows.dropna(subset=["rater", "style"]).drop_duplicates([*_CASE, "rater", "style"])
    if len(conflicting_raters := votes["rater"][votes.duplicated([*_CASE, "rater"])]):
        messages.append(
            f"Rater(s) {format_values(conflicting_raters)} gave one driver or trip different "
            "styles, and their median counts. Keep one row each."
        )
    return rows, [*messages, *compute_rater_agreement(rows)["warning"].dropna()]


def format_values(values: Iterable[object], max_count: int = 5) -> str:
    """Return the first `max_count` distinct `values`, quoted, for a message."""
    distinct = sorted({str(value) for value in values})
    suffix = f" and {len(distinct) - max_count} more" if len(distinct) > max_count else ""
    return ", ".join(map(repr, distinct[:max_count])) + suffix


def _compute_rater_ranks(
    ratings: pd.DataFrame, column: str, scale: Sequence[str]
) -> "pd.Series[float]":
    """Return one rank in `scale` per case and rater. Unnamed raters count as one."""
    rows = ratings.dropna(subset=column).drop_duplicates().fillna({"trip_id": "", "rater": ""})
    ranks = rows.assign(rank=pd.Index(scale).get_indexer(pd.Index(rows[column])))
    return ranks.groupby([*_CASE, "rater"])["rank"].median()


def compute_median_labels(ratings: pd.DataFrame, column: str, scale: Sequence[str]) -> pd.DataFrame:
    """Return the median of `column` per driver (empty `trip_id`) or trip; ties go to the middle."""
    medians = _compute_rater_ranks(ratings, column, scale).groupby(_CASE).median()
    ranks = 1 + np.round(medians.to_numpy(float) - 1).astype(int)
    return medians.index.to_frame(index=False).assign(**{column: np.array(scale)[ranks]})


def compute_intraclass_correlation(ratings: ArrayLike) -> tuple[str, float, float]:
    """Return the ICC variant and the reliability of one rater and of the raters' mean.

    Follows Shrout and Fleiss (1979). A complete table gives ICC(2,1), two-way absolute agreement.
    One with NaN gives the one-way ICC(1,1), for the effective number of raters per case.

    Args:
        ratings: Shape (cases, raters); NaN where a rater did not rate a case.
    """
    scores = np.asarray(ratings, float)
    cases, counts = len(scores), np.isfinite(scores).sum(axis=1)
    complete = np.isfinite(scores).all()
    raters = (counts.sum() - (counts**2).sum() / counts.sum()) / (cases - 1)
    case_means = np.nanmean(scores, axis=1)
    between = (counts * (case_means - np.nanmean(scores)) ** 2).sum() / (cases - 1)
    within_squares = np.nansum((scores - case_means[:, None]) ** 2)
    error = disagreement = within_squares / (counts - 1).sum()
    if complete:
        rater_squares = cases * ((scores.mean(axis=0) - scores.mean()) ** 2).sum()
        error = (within_squares - rater_squares) / ((cases - 1) * (raters - 1))

    signal = (between - error) / raters
    single, panel = (
        float(signal / total) if total > 0 else np.nan
        for total in (signal + disagreement, signal + disagreement / raters)
    )
    return "ICC(2,1)" if complete else "ICC(1,1)", single, panel


def compute_rater_agreement(ratings: pd.DataFrame) -> pd.DataFrame:
    """Return `rater_agreement`, from the cases of `ratings` that have several raters."""
    scores = _compute_rater_ranks(ratings, "style", STYLES).unstack("rater")
    scores = scores.dropna(thresh=2).dropna(axis=1, how="all")
    if len(scores) < 2:
        return RATER_AGREEMENT.empty()
    variant, single, panel = compute_intraclass_correlation(scores.to_numpy(float))
    warning = (
        f"Agreement between the raters is low: {variant} is {single:.2f}, under {LOW_AGREEMENT}. "
        "Have them settle what each style means, and rate again."
        if single < LOW_AGREEMENT
        else None
    )
    row = (variant, single, panel, scores.shape[1], len(scores), warning)
    return pd.DataFrame([row], columns=RATER_AGREEMENT.names)
