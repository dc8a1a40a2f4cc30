"""Build the training set from a fleet's ratings, and select the model that classifies it."""

import numpy as np
import pandas as pd

from gg_pipeline.classification.comparison import compare_models
from gg_pipeline.classification.dataset import Dataset
from gg_pipeline.classification.features import MIN_DISTANCE_KM
from gg_pipeline.classification.protocols import MapFunction, map_serially
from gg_pipeline.classification.ratings import (
    compute_median_labels,
    compute_rater_agreement,
    format_values,
)
from gg_pipeline.exceptions import InputError
from gg_pipeline.schemas.classification import (
    MODEL_INPUTS,
    RATER_AGREEMENT,
    STYLE_CLASS_METRICS,
    STYLE_CONFUSIONS,
    STYLE_MODEL_TESTS,
    STYLE_MODELS,
    STYLE_SELECTION,
    STYLE_TRAINING,
    STYLES,
)
from gg_pipeline.trip_keys import TRIP_KEY

TRIPS_PER_RATED_DRIVER = 10

_COMPARISON_TABLES = (STYLE_MODELS, STYLE_CLASS_METRICS, STYLE_CONFUSIONS, STYLE_MODEL_TESTS)


def build_training_set(features: pd.DataFrame, ratings: pd.DataFrame) -> pd.DataFrame:
    """Return `style_training`: every rated trip, and a sample of each rated driver's other trips.

    The sample is ordered by a hash of the trip id, so a new trip seldom changes it. Trips under
    `MIN_DISTANCE_KM` come last.

    Args:
        features: The `style_features` table.
        ratings: The rows that `check_ratings` returns.
    """
    labels = compute_median_labels(ratings, "style", STYLES)
    if labels.empty or features.empty:
        return STYLE_TRAINING.empty()
    trips = features.merge(labels, on=TRIP_KEY, how="left")
    driver_labels = labels[labels["trip_id"] == ""].drop(columns="trip_id")
    unrated_trips = (
        trips[trips["style"].isna()].drop(columns="style").merge(driver_labels, on="driver_id")
    )
    trip_hash = pd.util.hash_array(unrated_trips["trip_id"].to_numpy(object))
    shuffled = unrated_trips.iloc[
        np.lexsort((trip_hash, unrated_trips["distance_km"] < MIN_DISTANCE_KM))
    ]
    rows = pd.concat(
        [
            trips.dropna(subset="style").assign(rated="trip"),
            shuffled.groupby("driver_id").head(TRIPS_PER_RATED_DRIVER).assign(rated="driver"),
        ]
    )
    return rows[STYLE_TRAINING.names].sort_values(TRIP_KEY, ignore_index=True)


def build_dataset(training: pd.DataFrame) -> Dataset:
    """Return `training` as a `Dataset` grouped by driver. A rated driver's trips are one case."""
    training = training.sort_values(TRIP_KEY)
    classes = tuple(style for style in STYLES if (training["style"] == style).any())
    inputs = training[MODEL_INPUTS].to_numpy(float)
    rated_trip = training["trip_id"].where(training["rated"] == "trip", "")
    return Dataset(
        classes=classes,
        features=inputs,
        fuzzy_inputs=inputs,
        labels=pd.Index(classes).get_indexer(pd.Index(training["style"])),
        groups=training.groupby("driver_id").ngroup().to_numpy(),
        cases=training.groupby([training["driver_id"], rated_trip]).ngroup().to_numpy(),
        weights=training["distance_km"].to_numpy(float),
    )


def train_styles(
    training: pd.DataFrame, ratings: pd.DataFrame, map_function: MapFunction = map_serially
) -> dict[str, pd.DataFrame]:
    """Return the comparison tables, `rater_agreement` and `style_selection`, by table name.

    If no model can be validated, the fixed fuzzy rules are selected and `reason` gives the cause.

    Args:
        training: The `style_training` table.
        ratings: The rows that `check_ratings` returns.
        map_function: Runs the folds, possibly in parallel.
    """
    tables = {table.name: table.empty() for table in _COMPARISON_TABLES}
    notes = _describe_unmatched_ratings(training, ratings)
    selected, reason = None, "No recorded driver or trip has a rating."
    if len(training):
        try:
            comparison = compare_models(build_dataset(training), map_function, "driver", notes)
        except InputError as error:
            reason = str(error)
        else:
            frames = comparison.class_metrics, comparison.confusions, comparison.tests
            tables = dict(zip(tables, (comparison.models, *frames), strict=True))
            selected, reason, notes = comparison.selected, comparison.reason, comparison.notes

    if selected is None:
        row = ("fuzzy", False, "{}", f"{reason} The fixed fuzzy rules are used.", notes)
    else:
        settings = comparison.models.query("selected")["settings"].item()
        if missing_styles := set(STYLES) - set(training["style"]):
            notes = [
                *notes,
                f"Nobody is rated {format_values(missing_styles)}, so nobody can be classed so.",
            ]
        row = (selected, True, settings, reason, notes)
    return tables | {
        RATER_AGREEMENT.name: compute_rater_agreement(ratings),
        STYLE_SELECTION.name: pd.DataFrame([row], columns=STYLE_SELECTION.names),
    }


def _describe_unmatched_ratings(training: pd.DataFrame, ratings: pd.DataFrame) -> list[str]:
    """Return notes on rated drivers and trips that have no features."""
    rated = ratings.dropna(subset="style")
    is_trip_rating = rated["trip_id"].notna()
    drivers = set(rated["driver_id"][~is_trip_rating]) - set(training["driver_id"])
    trips = set(rated.loc[is_trip_rating, TRIP_KEY].itertuples(index=False, name=None)) - set(
        training[TRIP_KEY].itertuples(index=False, name=None)
    )
    return [
        f"Ignored the ratings of {len(names)} {kind}(s) that are unknown or have no speed recorded "
        f"each second: {format_values(names)}. Copy the ids from the rating sheet."
        for kind, names in (("driver", drivers), ("trip", {"/".join(trip) for trip in trips}))
        if names
    ]
