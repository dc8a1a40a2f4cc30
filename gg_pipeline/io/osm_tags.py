"""A map layer's attributes, and the meaning that OpenStreetMap gives to their values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ACCESS_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")
"""From the most specific transport mode to the least; the first one present decides."""
LIMIT_KEYS = ("limit_kmh", "speed_limit_kmh", "maxspeed")
IMPLICIT_LIMIT_KEYS = ("maxspeed:type", "source:maxspeed", "zone:maxspeed", "zone:traffic")
WALKING_SPEED_KMH = 7.0

_KMH_PER_UNIT = {"mph": 1.609344, "knots": 1.852}
_MPH_COUNTRIES = ("gb", "uk", "us")
_ZONE_TYPES = ("urban", "rural", "trunk", "motorway", "living_street")
_ZONE_LIMITS_KMH = {
    "at": (50, 100, 100, 130, WALKING_SPEED_KMH),
    "be": (50, None, 120, 120, 20),
    "be-bru": (30, 70, 120, 120, 20),
    "be-vlg": (50, 70, 120, 120, 20),
    "be-wal": (50, 90, 120, 120, 20),
    "bg": (50, 90, 120, 140, 20),
    "by": (60, 90, None, 110, 20),
    "ch": (50, 80, 100, 120, 20),
    "cz": (50, 90, 110, 130, 20),
    "de": (50, 100, None, None, WALKING_SPEED_KMH),
    "dk": (50, 80, None, 130, 15),
    "es": (50, 90, 90, 120, 20),
    "fi": (50, 80, None, None, 20),
    "fr": (50, 80, 110, 130, 20),
    "hu": (50, 90, 110, 130, 20),
    "it": (50, 90, 110, 130, None),
    "lt": (50, 90, None, 130, 20),
    "nl": (50, 80, 100, 130, 15),
    "no": (50, 80, None, 110, None),
    "pl": (50, 90, 120, 140, 20),
    "pt": (50, 90, 100, 120, 20),
    "ro": (50, 90, 100, 130, 20),
    "rs": (50, 80, 100, 130, None),
    "ru": (60, 90, None, 110, 20),
    "se": (50, 70, None, 110, WALKING_SPEED_KMH),
    "si": (50, 90, 110, 130, None),
    "sk": (50, 90, None, 130, 20),
    "ua": (50, 90, 110, 130, 20),
    "za": (60, 100, None, 120, None),
}
"""Statutory limits for cars, in the order of `_ZONE_TYPES`. None: unlimited or not uniform."""
_IMPLICIT_LIMITS = {
    **{
        f"{country}:{zone_type}": str(limit_kmh)
        for country, limits_kmh in _ZONE_LIMITS_KMH.items()
        for zone_type, limit_kmh in zip(_ZONE_TYPES, limits_kmh, strict=True)
        if limit_kmh
    },
    **{
        f"{country}:{zone_type}": f"{limit_mph} mph"
        for country in ("gb", "uk")
        for zone_type, limit_mph in (
            ("nsl_restricted", 30), ("nsl_single", 60), ("nsl_dual", 70), ("motorway", 70)
        )
    },
    "de:bicycle_road": "30",
    "at:bicycle_road": "30",
    "walk": str(WALKING_SPEED_KMH),
}  # fmt: skip
_ZONE = re.compile(r"([a-z]{2})(?:-\w+)?:(?:zone:?)?(\d+)")
_SPEED = re.compile(r"(\d+(?:[.,]\d+)?)\s*(mph|knots|km/?h|kph)?")
_HSTORE_TEXT = r'"((?:[^"\\]|\\.)*)"'
_PYTHON_LIST = r"^\[(?:['\"].*['\"]|[\d., ]+)\]$"


class Tags:
    """A layer's attributes as text, by lower-case key.

    Keys that are not columns are looked up in GDAL's `other_tags`. The lists that OSMnx writes for
    merged ways become OpenStreetMap's semicolon-separated values.
    """

    def __init__(self, attributes: pd.DataFrame) -> None:
        attributes = attributes.reset_index(drop=True)
        self._index = attributes.index
        self._columns = {str(name).lower(): column for name, column in attributes.items()}

    def get_text(self, *keys: str) -> pd.Series[str]:
        """Return, for each row, the value of the first of `keys` that has one."""
        text = pd.Series(index=self._index, dtype="str")
        for key in keys:
            # GDAL replaces the colon when it turns a tag into a column.
            for name in self._columns.keys() & {key, key.replace(":", "_")}:
                text = text.fillna(_convert_to_text(self._columns[name]))
            if "other_tags" in self._columns:
                text = text.fillna(_extract_hstore_value(self._columns["other_tags"], key))
        return text

    def get_number(self, *keys: str) -> NDArray[np.float64]:
        """Return `get_text` as numbers; NaN for a missing or non-numeric value."""
        return pd.to_numeric(self.get_text(*keys), errors="coerce").to_numpy(np.float64)

    def has_value(self, *keys: str) -> NDArray[np.bool_]:
        """Flag the rows in which one of `keys` is present and not false."""
        text = self.get_text(*keys).str.lower()
        return (text.notna() & ~text.isin(("no", "n", "false", "f", "0", "0.0"))).to_numpy()

    def is_one_of(self, keys: str | Sequence[str], values: Sequence[str]) -> NDArray[np.bool_]:
        """Flag the rows in which every item of the first present key is one of `values`."""
        text = self.get_text(*([keys] if isinstance(keys, str) else keys)).str.lower()
        item = "|".join(map(re.escape, values))
        return text.str.fullmatch(rf"(?:{item})(?:\s*;\s*(?:{item}))*").to_numpy(bool)


def _convert_to_text(column: pd.Series[Any]) -> pd.Series[str]:
    if column.dtype == object:
        column = column.map(
            lambda value: ";".join(map(str, value)) if pd.api.types.is_list_like(value) else value
        )
    text = column.astype("str").str.strip()
    # GeoPackage has no list type, so OSMnx stores a list's Python representation.
    is_list = text.str.contains(_PYTHON_LIST)
    items = text[is_list].str.replace(r"^\[['\"]?|['\"]?\]$", "", regex=True)
    text[is_list] = items.str.replace(r"['\"]?, ['\"]?", ";", regex=True)
    return text.where(text != "")


def _extract_hstore_value(other_tags: pd.Series[Any], key: str) -> pd.Series[str]:
    pattern = rf'(?:^|,)\s*"{re.escape(key)}"=>{_HSTORE_TEXT}'
    values = other_tags.astype("str").str.extract(pattern, expand=False)
    return values.str.replace(r"\\(.)", r"\1", regex=True)


def parse_maxspeed_kmh(value: str) -> float:
    """Convert a `maxspeed` value to km/h. Return NaN for no limit or an unknown one.

    Of several semicolon-separated limits the highest is returned, since exceeding it is speeding
    under all of them.
    """
    items = re.split(r"\s*[;|]\s*", value.strip().lower())
    # In "30;50 mph" the unit applies to both numbers.
    default_unit = "mph" if items[-1].endswith("mph") else ""
    return float(np.max([_parse_single_limit_kmh(item, default_unit) for item in items]))


def _parse_single_limit_kmh(text: str, default_unit: str) -> float:
    if zone := _ZONE.fullmatch(text):
        text, default_unit = zone[2], "mph" if zone[1] in _MPH_COUNTRIES else ""
    elif text in _IMPLICIT_LIMITS:
        text, default_unit = _IMPLICIT_LIMITS[text], ""
    speed = _SPEED.fullmatch(text)
    if not speed:
        return np.nan
    limit = float(speed[1].replace(",", "."))
    return limit * _KMH_PER_UNIT.get(speed[2] or default_unit, 1) or np.nan


def parse_limits_kmh(tags: Tags, direction: str) -> NDArray[np.float64]:
    """Return each line's limit in km/h in `direction`, `forward` or `backward`; NaN if unknown."""
    text = tags.get_text(f"maxspeed:{direction}", *LIMIT_KEYS)
    for key in IMPLICIT_LIMIT_KEYS:
        zone = tags.get_text(key)
        text = text.fillna(zone.where(zone.str.contains(":")))
    codes, unique_values = pd.factorize(text)
    limits_kmh: NDArray[np.float64] = np.array([*map(parse_maxspeed_kmh, unique_values), np.nan])
    return limits_kmh[codes]


def parse_oneway(tags: Tags) -> NDArray[np.int8]:
    """Return 1 where traffic only follows a line, -1 where it only opposes it, and else 0."""
    is_implied = tags.is_one_of("junction", ["roundabout"]) | tags.is_one_of(
        "highway", ["motorway"]
    )
    conditions = [
        tags.is_one_of("oneway", ("yes", "true", "1", "1.0")),
        tags.is_one_of("oneway", ("-1", "-1.0", "reverse")),
        is_implied & tags.get_text("oneway").isna().to_numpy(),
    ]
    return np.select(conditions, [1, -1, 1], 0).astype(np.int8)
