"""Convert a user's feature table to a `Dataset` and compare the classifiers on it."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from gg_pipeline.classification.array_types import FloatArray, IntArray
from gg_pipeline.classification.comparison import Comparison, compare_models
from gg_pipeline.classification.dataset import Dataset
from gg_pipeline.classification.fuzzy import DECELERATION, VIOLATIONS
from gg_pipeline.classification.protocols import MapFunction, map_serially
from gg_pipeline.classification.ratings import format_values
from gg_pipeline.exceptions import InputError
from gg_pipeline.schemas.classification import STYLES

MAX_CLASSES = 50
MAX_CATEGORIES = 12
_MAX_MAGNITUDE = 1e100  # Beyond this a value is a placeholder, and its square may overflow.

# Each fuzzy input's names, in order of preference: the warehouse's, then the paper's.
_FUZZY_NAMES = (
    ("mean_acceleration_mps2", "avgacc"),
    ("mean_deceleration_mps2", "avgdec"),
    ("sudden_acceleration_rate", "sudden_accelerations", "eventacc"),
    ("sudden_braking_rate", "sudden_brakings", "eventbrake"),
    ("traffic_violations", "traffic violations"),
)
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid)|^(index|driver|unnamed: \d+))$|[a-z]I[dD]$")


def compare_classifiers(
    table: pd.DataFrame,
    label: str,
    group: str | None = None,
    map_function: MapFunction = map_serially,
) -> Comparison:
    """Compare the classifiers at predicting one column of `table` from the others.

    Args:
        table: One row per case.
        label: The column of classes.
        group: A column whose equal values are never split between training and testing.
        map_function: Runs the folds, possibly in parallel.
    """
    table, notes = _select_labelled_rows(table, label, group)
    classes, labels = _encode_classes(table[label])
    keys = [label] if group is None else [label, group]
    features = _select_features(table.drop(columns=keys), notes)
    if group is None and "driver_id" in table and table["driver_id"].duplicated().any():
        notes.append(
            "Drivers have several rows, so a model may recognise them: group by driver_id."
        )

    values = features.to_numpy(float)
    group_codes = np.zeros(len(table), int) if group is None else _to_codes(table[group])
    # Sort by content, so that the results do not depend on the row order.
    order = np.lexsort((*values.T, labels, group_codes))
    rows = np.arange(len(table))
    fuzzy_inputs = _select_fuzzy_inputs(table.drop(columns=keys))
    data = Dataset(
        classes=classes,
        features=values[order],
        fuzzy_inputs=None if fuzzy_inputs is None else fuzzy_inputs[order],
        labels=labels[order],
        groups=rows if group is None else group_codes[order],
        cases=rows,
        weights=np.ones(len(rows)),
    )
    return compare_models(data, map_function, "row" if group is None else "group", notes)


def _to_text(column: pd.Series) -> pd.Series:
    """Return stripped strings, null where blank. Integers have no decimal point."""
    text = column.convert_dtypes().astype("str").str.strip()
    return text.mask(text == "")


def _to_codes(column: pd.Series) -> IntArray:
    return np.asarray(pd.factorize(_to_text(column), sort=True)[0])


def _select_labelled_rows(
    table: pd.DataFrame, label: str, group: str | None
) -> tuple[pd.DataFrame, list[str]]:
    if table.columns.has_duplicates:
        duplicates = format_values(table.columns[table.columns.duplicated()])
        raise InputError(f"More than one column is called {duplicates}. Rename them.")
    if label == group:
        raise InputError(f"{label!r} cannot be both the label and the group. Group by the driver.")
    table, notes = table.reset_index(drop=True), []
    for name in [label] if group is None else [label, group]:
        if name not in table:
            raise InputError(
                f"There is no column {name!r}. Choose from {format_values(table, max_count=40)}."
            )
        blank = _to_text(table[name]).isna()
        if blank.all():
            raise InputError(f"No row has a value for {name!r}. Fill the column in.")
        if blank.any():
            notes.append(f"Left out {blank.sum()} row(s) with no {name!r}.")
        table = table[~blank]
    return table, notes


def _encode_classes(column: pd.Series) -> tuple[tuple[str, ...], IntArray]:
    """Return the classes, in their natural order if any, and each row's class index."""
    text = _to_text(column)
    text = text.mask(text.str.lower().isin(STYLES), text.str.lower())
    classes = sorted(text.unique())
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{column.name!r} has {len(classes)} different values, so it is a measurement or an "
            f"id. Choose a column with at most {MAX_CLASSES} classes."
        )
    if set(classes) <= set(STYLES):
        classes.sort(key=STYLES.index)
    elif is_numeric_dtype(column) and column.dtype.kind != "b":
        classes.sort(key=float)
    return tuple(classes), pd.Index(classes).get_indexer(pd.Index(text))


def _to_numbers(column: pd.Series) -> pd.Series | None:
    """Return `column` as finite floats or NaN; None if at most half of it is numeric."""
    if not is_numeric_dtype(column):
        text = _to_text(column)
        column = pd.to_numeric(text, errors="coerce")
        if 2 * column.count() <= text.count():
            return None
    numbers = column.astype(float)
    return numbers.where(numbers.abs() < _MAX_MAGNITUDE)


def _is_row_number(numbers: pd.Series) -> bool:
    """Return whether `numbers` are consecutive, which leaks the label of a sorted table."""
    return bool((np.diff(np.sort(numbers.to_numpy())) == 1).all())


def _select_features(columns: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return numeric and one-hot columns, and append the excluded ones to `notes`."""
    kept: list[pd.Series | pd.DataFrame] = []
    excluded_by_reason: dict[str, list[object]] = {}
    for name in sorted(columns, key=str):
        numbers = _to_numbers(columns[name])
        values = _to_text(columns[name]) if numbers is None else numbers
        distinct_count = values.nunique()
        if distinct_count < 2:
            excluded_by_reason.setdefault("constant or empty", []).append(name)
        elif _IDENTIFIER.search(str(name)) or (numbers is not None and _is_row_number(numbers)):
            excluded_by_reason.setdefault("identifiers", []).append(name)
        elif numbers is not None:
            kept.append(numbers)
        elif distinct_count <= min(MAX_CATEGORIES, len(values) // 2):
            kept.append(pd.get_dummies(values))
        else:
            excluded_by_reason.setdefault("text with many values", []).append(name)
    notes += [
        f"Columns left out as {reason}: {format_values(names)}."
        for reason, names in excluded_by_reason.items()
    ]
    if not kept:
        raise InputError(" ".join(["No column can serve as a feature: add numeric ones.", *notes]))
    return pd.concat(kept, axis=1)


def _select_fuzzy_inputs(columns: pd.DataFrame) -> FloatArray | None:
    """Return the fuzzy model's inputs, or None if one other than violations is missing."""
    by_name = {str(name).strip().lower(): name for name in columns}
    inputs = np.full((len(columns), len(_FUZZY_NAMES)), np.nan)
    for index, names in enumerate(_FUZZY_NAMES):
        candidates = [_to_numbers(columns[by_name[name]]) for name in names if name in by_name]
        if candidates and candidates[0] is not None:
            inputs[:, index] = candidates[0]
        elif index != VIOLATIONS:
            return None
    inputs[:, DECELERATION] = np.abs(inputs[:, DECELERATION])
    return inputs
