"""Parse the measured channels of a batch, and detect damage by spreadsheets."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import (
    USE_ORIGINAL_ADVICE,
    BoolArray,
    Cells,
    FloatArray,
    find_unparsed_cells,
    is_text,
    parse_numbers,
    to_mask,
    trim_text,
)
from gg_pipeline.io.headings import parse_unit
from gg_pipeline.io.roles import CHANNELS, MPS2, POSITION

_DATE_LIKE = re.compile(
    r"\d\d?[-. /]+[^\W\d]{3,5}\.?|[^\W\d]{3,5}[-. /]+\d\d|\d+([-./])\d\d?\1\d+( 00:00:00)?|#{3,}"
)
_SEXAGESIMAL = (
    r"^(?P<before>[-+NSEW]?) ?(?P<degrees>[\d.,]+)"
    r"(?:[°º ] ?(?:(?P<minutes>[\d.,]+)(?:['′ ] ?(?:(?P<seconds>[\d.,]+)[\"″']*)?)?)?)?"
    r" ?(?P<after>[NSEW]?)$"
)
_NUMBER_WITH_UNIT = r"^(?P<number>[-+−]?[\d.,]+)[\s\x{a0}]*(?P<unit>[^\d\s.,].*)$"
_ANGLES = (*POSITION, "heading_deg")
_HEMISPHERES = {"latitude_deg": "north_south", "longitude_deg": "east_west"}
_MAX_DEGREES = {"latitude_deg": 90, "longitude_deg": 360}
_OPTIONAL_CHANNELS = ("heading_deg", "speed_limit_kmh", "accuracy_m")
_NO_FIX_PATTERNS = {
    "fix_status": r"^(0|false|no|none|v|void|invalid|no.?fix|estimated|dead.?reckoning)$",
    "fix_provider": r"network|wi-?fi|wlan|cell|^(lbs|gsm)$",
}


def read_channels(cells: Cells, notes: list[str]) -> dict[str, FloatArray]:
    """Return each channel in its standard unit, or as written if the file states no unit.

    A unit that is written in the cells is added to `cells.headings`.
    """
    channels = {
        role: _read_channel(cells, role, notes) for role in CHANNELS if role in cells.columns
    }
    if channels.keys() >= {*POSITION}:
        channels |= _check_position(cells, {role: channels[role] for role in POSITION}, notes)
    return channels


def read_fix_flags(cells: Cells, channels: dict[str, FloatArray]) -> BoolArray | None:
    """Flag the rows that the recorder does not mark as network, estimated or invalid fixes.

    Returns None if no column marks any row so.
    """
    flags = [channels["accuracy_m"] < 0] if "accuracy_m" in channels else []
    for role in _NO_FIX_PATTERNS.keys() & cells.columns:
        encoded = cells.columns[role].dictionary_encode()
        values = pc.utf8_trim_whitespace(encoded.dictionary.cast(pa.string()))
        is_match = pc.match_substring_regex(values, _NO_FIX_PATTERNS[role], ignore_case=True)
        flags.append(to_mask(is_match.take(encoded.indices)))
    return np.asarray(~np.any(flags, axis=0)) if np.any(flags) else None


def has_fix(latitude_deg: FloatArray, longitude_deg: FloatArray) -> BoolArray:
    """Flag the rows with a position. Receivers write 0, 0 until they have one."""
    return np.abs(latitude_deg) + np.abs(longitude_deg) > 0


def infer_acceleration_unit(axes: list[FloatArray]) -> tuple[str, float] | None:
    """Return the name and the size in g of the unit in which `axes` are plausible for a car."""
    magnitude = np.sqrt(sum(np.square(axis) for axis in axes))
    magnitude = magnitude[magnitude > 0]
    if not len(magnitude):
        return None
    low, median, high = np.quantile(magnitude, [0.25, 0.5, 0.95])
    if high > 30:
        return "thousandths of g", 0.001
    has_gravity_in_g = low > 0.85 and median < 1.1 and high < 1.6
    return ("g", 1.0) if has_gravity_in_g or high < 0.9 else ("m/s²", MPS2)


def _read_channel(cells: Cells, role: str, notes: list[str]) -> FloatArray:
    column = cells.columns[role]
    values = parse_numbers(column)
    if is_text(column) and find_unparsed_cells(text := trim_text(column), values).any():
        if role in _ANGLES:
            values = np.where(np.isnan(values), _parse_sexagesimal_deg(text), values)
        else:
            values = _parse_cell_units(cells, role, text, values)
        _check_unparsed_cells(text, values, cells.headings[role].text, role, notes)
    if (scale := cells.headings[role].scale) not in (None, 1.0):
        values = values * scale
    if (hemisphere := _HEMISPHERES.get(role)) in cells.columns:
        values = np.where(_is_negative(trim_text(cells.columns[hemisphere])), -abs(values), values)
    if role not in POSITION and (is_overflow := np.abs(values) > 1e30).any():
        values = np.where(is_overflow, np.nan, values)
    return values


def _parse_cell_units(cells: Cells, role: str, text: pa.Array, values: FloatArray) -> FloatArray:
    """Complete `values` from cells such as `2.081 km/h`, in the unit of the updated heading."""
    numbers, units = pc.extract_regex(text, _NUMBER_WITH_UNIT).flatten()
    units = units.dictionary_encode()
    sizes = pa.array([parse_unit(role, unit) for unit in units.dictionary.to_pylist()], "float64")
    scales = parse_numbers(sizes.take(units.indices))
    if np.isnan(scales).all():
        return values
    heading = cells.headings[role]
    scale = heading.scale or float(scales[~np.isnan(scales)][0])
    cells.headings = {**cells.headings, role: replace(heading, scale=scale)}
    return np.where(np.isnan(scales), values, parse_numbers(numbers) * (scales / scale))


def _check_unparsed_cells(
    text: pa.Array, values: FloatArray, heading: str, role: str, notes: list[str]
) -> None:
    unparsed = text.filter(find_unparsed_cells(text, values))
    if not len(unparsed):
        return
    share = 0.0 if role in _OPTIONAL_CHANNELS else len(unparsed) / (len(text) - text.null_count)
    examples = unparsed[:50].to_pylist()
    dates = [example for example in examples if _DATE_LIKE.fullmatch(example)]
    if share * len(dates) / len(examples) > 0.02:
        raise InputError(
            f"A spreadsheet has overwritten numbers in {heading!r} with values such as "
            f"{dates[0]!r}. {USE_ORIGINAL_ADVICE}"
        )
    if share > 0.5:
        raise InputError(
            f"{heading!r} holds text such as {examples[0][:40]!r} where numbers belong. "
            "Keep only the number in each cell, and put the unit in the heading."
        )
    notes.append(f"Cells of {heading!r} that are not numbers were taken as missing.")


def _check_position(
    cells: Cells, position: dict[str, FloatArray], notes: list[str]
) -> dict[str, FloatArray]:
    """Convert `ddmm.mmmm` to degrees, and set coordinates that are out of range to NaN."""
    if not any(
        (np.abs(position[role]) > limit).any()
        for role, limit in zip(POSITION, (90, 180), strict=True)
    ):
        return position
    if _is_degrees_and_minutes(*position.values()):
        notes.append("The positions were read as degrees and minutes, ddmm.mmmm.")
        position = {
            role: np.trunc(values / 100) + np.fmod(values, 100) / 60
            for role, values in position.items()
        }
    for role, values in position.items():
        is_out_of_range = np.abs(values) > _MAX_DEGREES[role]
        # A constant such as 999 marks a missing fix; many different values are damage.
        is_frequent = is_out_of_range.sum() > 0.1 * np.count_nonzero(np.abs(values) > 0)
        if is_frequent and len(np.unique(values[is_out_of_range])) > 1:
            example = cells.columns[role][int(is_out_of_range.argmax())].as_py()
            raise InputError(
                f"{cells.headings[role].text!r} holds values such as {example}, which are not "
                "degrees: a spreadsheet took the decimal point for a thousands mark, or the "
                f"columns are swapped or in another unit. {USE_ORIGINAL_ADVICE}"
            )
        position[role] = np.where(is_out_of_range, np.nan, values - 360 * (values > 180))
    return position


def _is_degrees_and_minutes(latitude: FloatArray, longitude: FloatArray) -> bool:
    values = np.abs([latitude, longitude])[:, has_fix(latitude, longitude)]
    if not np.isfinite(values).all() or not values.size:
        return False
    is_valid = ((values <= [[9000], [18000]]) & (values % 100 < 60)).all(axis=0)
    is_too_large_for_degrees = values.max(axis=0) > 360
    return bool((is_valid & is_too_large_for_degrees).mean() > 0.98 and (values % 1).any())


def _parse_sexagesimal_deg(text: pa.Array) -> FloatArray:
    """Parse angles such as `48.1375N` and `48°08'15.0"N`."""
    before, degrees, minutes, seconds, after = pc.extract_regex(text, _SEXAGESIMAL).flatten()
    angle_deg = parse_numbers(degrees)
    angle_deg = angle_deg + np.nan_to_num(parse_numbers(minutes)) / 60
    angle_deg = angle_deg + np.nan_to_num(parse_numbers(seconds)) / 3600
    return np.where(_is_negative(before) | _is_negative(after), -angle_deg, angle_deg)


def _is_negative(hemisphere: pa.Array) -> BoolArray:
    return to_mask(pc.match_substring_regex(hemisphere, "^[-SWsw]"))
