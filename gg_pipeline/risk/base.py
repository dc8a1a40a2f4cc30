"""Array types, the base class of the reference's parts, and shared array operations."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


class ReferenceModel(BaseModel):
    """A part of the reference file. It is untrusted input, so validation is strict."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_serializer(mode="wrap")
    def _omit_absent_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Omit optional fields that are None, so that a file of an older format keeps its id."""
        fields = type(self).model_fields
        return {
            name: value
            for name, value in serialize(self).items()
            if value is not None or fields[name].is_required()
        }


def divide_or_zero(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide element-wise, with 0 where `denominator` is not positive."""
    numerator, denominator = np.broadcast_arrays(numerator, denominator)
    quotient = np.zeros(numerator.shape)
    return np.asarray(np.divide(numerator, denominator, quotient, where=denominator > 0))


def sum_by_group(group_index: Integers, values: ArrayLike, group_count: int = 0) -> Floats:
    """Sum `values` by `group_index`, for at least `group_count` groups numbered from 0."""
    return np.bincount(group_index, np.asarray(values, float), group_count).astype(float)


def sum_rows_by_group(group_index: Integers, rows: Floats, group_count: int = 0) -> Floats:
    """Sum the rows of a two-dimensional array by `group_index`."""
    return np.column_stack([sum_by_group(group_index, column, group_count) for column in rows.T])


def stack_lists(lists: "pd.Series[Any]", length: int) -> Floats:
    """Convert a column of lists with `length` items each into a two-dimensional array."""
    return np.array(lists.tolist(), dtype=float).reshape(len(lists), length)
