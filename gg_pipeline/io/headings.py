"""Match column headings to roles and units."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline.io.roles import (
    ACCELERATIONS,
    FIX_CHANNELS,
    LENGTH_UNITS,
    MOTION_CHANNELS,
    NEAR_MISSES,
    POSITION,
    QUALIFIERS,
    ROLES,
)

ColumnMap = tuple[tuple[str, str], ...]
"""The `columns` setting as hashable (standard name, heading) pairs."""

_PATTERNS = [
    (role, rank, re.compile(f"(?:{name})(?:in)?(?P<unit>{'|'.join(units)})?"))
    for role, (names, units) in ROLES.items()
    for rank, name in enumerate(names)
]
_BRACKETS = re.compile(r"[(\[{]([^)\]}]*)[)\]}]")
_ZONE_SUFFIX = re.compile(r"(?<=[_ ])([A-Z]{3,4}|(?i:(utc|gmt) ?[+-][\d:]+|[ecmp][sd]t|ces?t))$")
_PATH_SEPARATOR = re.compile(r"\.(?=[^\W\d])")
_COLUMN_MAP_SETTING = "under [reading.columns] in settings.toml"


@dataclass(frozen=True)
class Heading:
    """A column's index and heading, and the size of its unit if the file states one."""

    index: int
    text: str
    scale: float | None = None
    default_scales: tuple[float, ...] = ()
    """Sizes of the units that the format uses if `scale` is None, the usual one first."""


Headings = Mapping[str, Heading]
"""Headings by role. `roles.ROLES` lists the roles."""


def normalize_heading(text: str) -> str:
    """Reduce `text` to unaccented lower-case letters and digits: `Speed (km/h)` to `speedkmh`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def list_path_suffixes(name: str) -> list[str]:
    """Return `name` and the suffixes of a dotted path: `a.b.c`, `b.c` and `c`."""
    parts = _PATH_SEPARATOR.split(name, limits.NESTING_DEPTH)
    if len(parts) > 1 and re.search(QUALIFIERS, _split_words(parts[-2])):
        return [name]
    return [".".join(parts[start:]) for start in range(len(parts))]


def match_headings(names: Sequence[str], column_map: ColumnMap = ()) -> dict[str, Heading]:
    """Select one of `names` for each role.

    A heading in `column_map` has priority, then the least nested, the most standard, and the first.
    """
    if len(names) > limits.COLUMNS:
        raise InputError(
            f"The table is over the limit of {limits.COLUMNS:,} columns. Export fewer of them."
        )
    standard_names = {normalize_heading(name) or name: standard for standard, name in column_map}
    candidates = []
    for index, name in enumerate(names):
        for depth, suffix in enumerate(list_path_suffixes(name)):
            standard = standard_names.get(normalize_heading(suffix) or suffix.strip())
            if match := _match_role(standard or suffix):
                role, rank, scale = match
                priority = (standard is None, depth, rank, scale is None and role != "time", index)
                candidates.append((priority, role, Heading(index, name.strip(), scale)))
                break
    candidates.sort(key=lambda candidate: candidate[0], reverse=True)
    return {role: heading for _, role, heading in candidates}


def apply_unit_row(headings: Headings, units: Sequence[str]) -> dict[str, Heading]:
    """Return `headings` with missing units taken from `units`, a row below the header."""
    completed = dict(headings)
    for role, heading in headings.items():
        unit = units[heading.index].strip() if heading.index < len(units) else ""
        if unit and heading.scale is None:
            text = f"{heading.text} ({unit.strip('()[]')})"
            completed[role] = replace(heading, text=text, scale=parse_unit(role, unit))
    return completed


def parse_unit(role: str, unit: str) -> float | None:
    """Return the size of `unit` in the standard unit of `role`, or None if it is unknown."""
    key, sizes = normalize_heading(unit), ROLES.get(role, ((), {}))[1]
    return next((size for pattern, size in sizes.items() if re.fullmatch(pattern, key)), None)


def find_missing_column(headings: Headings) -> str | None:
    """Name a column that a recording requires and `headings` lacks."""
    if "time" not in headings and "date" not in headings:
        return "timestamp"
    for present, required in (("latitude", "longitude"), ("longitude", "latitude")):
        if f"{present}_deg" in headings and f"{required}_deg" not in headings:
            return required
    if headings.keys().isdisjoint(MOTION_CHANNELS):
        return "position, speed or acceleration"
    return None


def describe_near_misses(names: Sequence[str], headings: Headings, roles: Iterable[str]) -> str:
    """Give the column map for unmatched `names` that resemble one of `roles`, or ""."""
    used = {heading.index for heading in headings.values()}
    words = {name.strip(): _split_words(name) for i, name in enumerate(names) if i not in used}
    entries = []
    for role in (role for role in roles if role not in headings):
        key, pattern = NEAR_MISSES[role]
        for name, text in words.items():
            if re.search(pattern, text) and (role == "time" or not re.search(QUALIFIERS, text)):
                entries.append(f'{_adjust_key_unit(key, text)} = "{name[:80]}"')
                del words[name]
                break
    if not entries:
        return ""
    return (
        f"Some headings were not recognized. If they hold these quantities, add "
        f"{', '.join(entries)} {_COLUMN_MAP_SETTING}, one to a line."
    )


def list_optional_roles(headings: Headings) -> list[str]:
    """List the roles whose near misses matter: any pair of accelerations is sufficient."""
    has_accelerations = len(headings.keys() & ACCELERATIONS) > 1
    return [*FIX_CHANNELS, *(() if has_accelerations else ACCELERATIONS)]


def build_missing_column_error(names: Sequence[str], headings: Headings) -> InputError:
    """Build the error for a table with columns `names` that is not a recording."""
    keys = {normalize_heading(list_path_suffixes(name)[-1]) for name in names}
    if "value" in keys and keys & {"pid", "sensor", "signal", "parameter", "channel", "metric"}:
        return InputError(
            "The table has one sensor reading per row. Export it with one column per sensor."
        )
    shown = ", ".join(repr(name.strip()[:40]) for name in names[:12])
    roles = [*(() if "date" in headings else ["time"]), *list_optional_roles(headings)]
    advice = describe_near_misses(names, headings, roles) or (
        f"Rename the column, or give its heading {_COLUMN_MAP_SETTING}."
    )
    return InputError(
        f"There is no {find_missing_column(headings)} column that is recognized among the "
        f"headings ({shown}). {advice}"
    )


@lru_cache(maxsize=4096)
def _match_role(name: str) -> tuple[str, int, float | None] | None:
    """Return the role, its priority and the unit's size for one heading."""
    units = _BRACKETS.findall(name)
    for key in _generate_keys(name):
        for role, rank, pattern in _PATTERNS:
            if not (match := pattern.fullmatch(key)):
                continue
            if role in POSITION and any(map(_is_length_unit, units)):
                return None
            scales = (parse_unit(role, unit) for unit in (match["unit"] or "", *units))
            return role, rank, next(filter(None, scales), None)
    return None


def _generate_keys(name: str) -> Iterator[str]:
    """Yield the whole heading, then without its unit and zone, then the `a` of `a / b`."""
    bare = _ZONE_SUFFIX.sub("", _BRACKETS.sub("", name).strip())
    return map(normalize_heading, dict.fromkeys((name, bare, *bare.split(" / ")[:1])))


def _is_length_unit(unit: str) -> bool:
    return any(re.fullmatch(pattern, normalize_heading(unit)) for pattern in LENGTH_UNITS)


def _split_words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name[:200]).strip().lower()


def _adjust_key_unit(key: str, words: str) -> str:
    """Select the key of the `columns` setting whose unit the heading mentions."""
    if re.search(r"\b(mph|miles?)\b", words):
        return key.replace("_kmh", "_mph")
    if re.search(r"\b(mps|m s)", words):
        return re.sub(r"(?<=_[xyz])_g", "_mps2", key.replace("_kmh", "_mps"))
    return key
