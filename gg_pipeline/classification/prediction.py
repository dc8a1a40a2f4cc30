"""Predict each trip's and driver's style, and cross-tabulate styles with G-G risk levels."""

import json

import numpy as np
import pandas as pd

from gg_pipeline.classification.array_types import FloatArray, IntArray
from gg_pipeline.classification.classifiers import fit_classifier
from gg_pipeline.classification.dataset import compute_median_class, sum_by_label
from gg_pipeline.classification.fuzzy import convert_to_ranks, infer_sugeno, predict_style_ranks
from gg_pipeline.classification.training import build_dataset
from gg_pipeline.schemas.classification import (
    DRIVING_STYLES,
    MODEL_INPUTS,
    STYLE_AGREEMENT,
    STYLES,
    TRIP_STYLES,
)

UNVALIDATED_NOTE = "From fixed rules that have not been validated on this fleet's own ratings."
APPROXIMATE_NOTE = "Estimated from slow or noisy position fixes, so it may be one class off."


def classify_drivers(
    features: pd.DataFrame, training: pd.DataFrame, selection: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Return `trip_styles` and `driving_styles`, by table name.

    Args:
        features: `style_features` rows of the drivers to classify.
        training: The `style_training` table, from which a trained model is refitted.
        selection: The `style_selection` table.
    """
    if features.empty:
        return {table.name: table.empty() for table in (TRIP_STYLES, DRIVING_STYLES)}
    trips = features.sort_values(["driver_id", "trip_id"], ignore_index=True)
    inputs = trips[MODEL_INPUTS].to_numpy(float)
    model, trained, settings = selection[["model", "trained", "settings"]].iloc[0]
    ranks = (
        _predict_trained_ranks(inputs, training, model, settings)
        if trained
        else predict_style_ranks(inputs)
    )

    driver_index, driver_ids = pd.factorize(trips["driver_id"])
    by_style_km = sum_by_label(
        driver_index, ranks, len(STYLES), trips["distance_km"].to_numpy(float)
    )
    distance_km = by_style_km.sum(axis=1)
    driver_ranks = compute_median_class(by_style_km)
    if not trained:
        # A vote flips when one trip crosses a boundary; the mean of the rules' outputs does not.
        weighted_outputs = np.bincount(driver_index, infer_sugeno(inputs) * trips["distance_km"])
        driver_ranks = convert_to_ranks(weighted_outputs / distance_km)
    approximate_km = np.bincount(driver_index, trips["distance_km"] * trips["approximate"])
    notes = [] if trained else [UNVALIDATED_NOTE]
    note_options = np.array([" ".join(notes) or None, " ".join([*notes, APPROXIMATE_NOTE])], object)
    names = pd.Index(STYLES)
    drivers = {
        "driver_id": driver_ids,
        "style": names[driver_ranks],
        "model": model,
        "validated": trained,
        "note": note_options[(approximate_km > distance_km / 2).astype(int)],
        "trips": np.bincount(driver_index),
        "distance_km": distance_km,
        **{f"{s}_share": km / distance_km for s, km in zip(STYLES, by_style_km.T, strict=True)},
    }
    return {
        TRIP_STYLES.name: trips.assign(style=names[ranks])[TRIP_STYLES.names],
        DRIVING_STYLES.name: pd.DataFrame(drivers),
    }


def _predict_trained_ranks(
    inputs: FloatArray, training: pd.DataFrame, model: str, settings: str
) -> IntArray:
    data = build_dataset(training)
    classifier = fit_classifier(data, np.arange(len(training)), model, json.loads(settings))
    ranks = np.array([STYLES.index(style) for style in data.classes])
    return np.asarray(ranks[classifier.predict(inputs)])


def compute_style_agreement(driving_styles: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Return `style_agreement`: the driver count for each style and risk level."""
    if driving_styles.empty or scores.empty:
        return STYLE_AGREEMENT.empty()
    both = scores[["driver_id", "risk_level", "score"]].merge(driving_styles, on="driver_id")
    cells = both.groupby(["style", "risk_level"], as_index=False).agg(
        drivers=("score", "size"), mean_score=("score", "mean")
    )
    cells["share"] = cells["drivers"] / cells.groupby("style")["drivers"].transform("sum")
    return cells[STYLE_AGREEMENT.names]
