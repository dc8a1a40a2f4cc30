"""NMEA 0183: RMC, GGA, VTG and ZDA sentences from any talker."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.cells import (
    BoolArray,
    Cells,
    FloatArray,
    IntArray,
    get_string_buffers,
    parse_numbers,
    to_mask,
)
from gg_pipeline.io.content import Content
from gg_pipeline.io.dialects import HeaderMatcher
from gg_pipeline.io.formats.base import FileFormat, build_text_detector
from gg_pipeline.io.roles import KMH, KNOT
from gg_pipeline.io.text import read_line_blocks
from gg_pipeline.io.timestamps import DAY_S, parse_hhmmss_s, unwrap_times_of_day_s

_SIGNATURE = rb"(?m)^[^\n$]{0,40}\$(G[A-Z]|BD|[A-Z]{2}(?=RMC|GGA))[A-Z]{3},"
_SENTENCE = re.compile(rb"\$[A-Z]{2}(?:RMC|GGA|VTG|ZDA),[^$\r\n]*")
_DASHCAM_PREFIX = re.compile(rb"\[(\d{13})\]")
_TIME = r"(?P<time>\d{6}(?:\.\d*)?)?,"
_POSITION = (
    r"(?P<latitude>[\d.]*),(?P<north_south>[NS]?),(?P<longitude>[\d.]*),(?P<east_west>[EW]?),"
)
_FIELDS = {
    "RMC": rf"{_TIME}(?P<status>[AV]?),{_POSITION}(?P<knots>[-\d.]*),(?P<course>[-\d.]*),"
    r"(?P<date>\d{6})?,(?:[^,*]*,[^,*]*,(?P<mode>[A-Z]?))?",
    "GGA": rf"{_TIME}{_POSITION}(?P<mode>\d?),(?:[^,*]*,){{7}}",
    "VTG": r"(?P<course>[\d.]*),T?,[\d.]*,M?,(?P<knots>[\d.]*),N?,(?P<kmh>[\d.]*),K?,?"
    r"(?P<mode>[A-Z]?)",
    "ZDA": rf"{_TIME}(?P<date>\d\d,\d\d,\d{{4}})",
}
# RMC and VTG modes are letters, and GGA qualities are digits.
_NO_FIX_MODES = pa.array(list("NMS078"))
_ESTIMATED_MODES = pa.array(list("E6"))


@dataclass(frozen=True)
class _Sentences:
    """The valid sentences of one type: their fields, and their indices among all sentences."""

    fields: dict[str, pa.Array]
    indices: IntArray

    def parse_field(self, name: str) -> FloatArray:
        if name not in self.fields:
            return np.full(len(self.indices), np.nan)
        return parse_numbers(self.fields[name])

    def match_field(self, name: str, values: pa.Array) -> BoolArray:
        return to_mask(pc.is_in(self.fields[name], values))


def read_nmea(content: Content, _: HeaderMatcher) -> Iterator[Cells]:
    """Yield one row per fix: from its RMC sentence, or else from its GGA and VTG sentences."""
    previous_s = None
    with content.open() as stream:
        for block in read_line_blocks(stream):
            if not (matches := _SENTENCE.findall(block)):
                continue
            text = pa.array([sentence.decode().rstrip() for sentence in matches])
            types = pc.utf8_slice_codeunits(text, 3, 6)
            is_type = {name: to_mask(pc.equal(types, name)) for name in _FIELDS}
            rmc, gga, vtg, zda = (_parse_sentences(text, name, is_type[name]) for name in _FIELDS)
            # The Unix time of each sentence, NaN where it has none.
            times_s = np.full(len(text), np.nan)
            times_s[rmc.indices] = _parse_times_s(rmc, "%d%m%y")
            times_s[zda.indices] = _parse_times_s(zda, "%d,%m,%Y")
            times_s[gga.indices] = _date_gga_sentences(gga, times_s, previous_s, block)
            if len(known_s := times_s[~np.isnan(times_s)]):
                previous_s = known_s[-1]
            fix_count = np.count_nonzero(is_type["RMC"] | is_type["GGA"])
            yield Cells.from_standard_columns(
                _merge_fixes(rmc, gga, vtg, times_s),
                int(fix_count) - len(rmc.indices) - len(gga.indices),
            )


def _parse_sentences(text: pa.Array, name: str, is_selected: BoolArray) -> _Sentences:
    pattern = rf"^\$(?P<body>..{name},{_FIELDS[name]}[^*]*)(?:\*(?P<checksum>[0-9A-Fa-f]{{2}}).*)?$"
    parts = pc.extract_regex(text.filter(pa.array(is_selected)), pattern)
    indices = np.flatnonzero(is_selected)[to_mask(parts.is_valid())]
    parts = parts.drop_null()
    is_valid = _verify_checksums(parts.field("body"), parts.field("checksum"))
    parts = parts.filter(pa.array(is_valid))
    return _Sentences({one.name: parts.field(one.name) for one in parts.type}, indices[is_valid])


def _verify_checksums(bodies: pa.Array, checksums: pa.Array) -> BoolArray:
    """Flag valid sentences. One without a checksum is truncated, unless most have none."""
    if not len(bodies):
        return np.zeros(0, bool)
    bounds, data = get_string_buffers(bodies)
    computed = np.bitwise_xor.reduceat(data[: bounds[-1]], bounds[:-1])
    encoded = checksums.dictionary_encode()
    values = np.array([int(value or "-1", 16) for value in encoded.dictionary.to_pylist()])
    written = values[encoded.indices.to_numpy()]
    return np.asarray((written == computed) | ((written < 0) & ((written < 0).mean() > 0.5)))


def _parse_times_s(sentences: _Sentences, date_format: str) -> FloatArray:
    dates = pc.strptime(sentences.fields["date"], date_format, "s", error_is_null=True)
    return parse_numbers(dates.cast(pa.int64())) + parse_hhmmss_s(sentences.parse_field("time"))


def _date_gga_sentences(
    gga: _Sentences, times_s: FloatArray, previous_s: float | None, block: bytes
) -> FloatArray:
    """Return the Unix time of each GGA sentence, which has only a time of day."""
    time_of_day_s = parse_hhmmss_s(gga.parse_field("time"))
    dated = np.flatnonzero(~np.isnan(times_s))
    if not len(dated):
        if np.isnan(time_of_day_s).all():
            return time_of_day_s
        return unwrap_times_of_day_s(time_of_day_s, previous_s or _find_dashcam_time_s(block))
    # A receiver writes the dated sentence of a fix either before or after its GGA.
    following = np.searchsorted(dated, gga.indices)
    references_s = times_s[dated[np.clip([following - 1, following], 0, len(dated) - 1)]]
    candidates_s = time_of_day_s + DAY_S * np.rint((references_s - time_of_day_s) / DAY_S)
    before_s, after_s = np.abs(candidates_s - references_s)
    return np.asarray(
        np.where((after_s < 2) & (after_s < before_s), candidates_s[1], candidates_s[0])
    )


def _find_dashcam_time_s(block: bytes) -> float:
    if prefix := _DASHCAM_PREFIX.search(block):
        return int(prefix[1]) / 1000
    raise InputError(
        "No valid NMEA sentence gives the date. Set the receiver to log RMC or ZDA sentences, and "
        "check that it has a fix."
    )


def _merge_fixes(
    rmc: _Sentences, gga: _Sentences, vtg: _Sentences, times_s: FloatArray
) -> dict[str, pa.Array]:
    """Build the columns from all RMC sentences and the GGA sentences of other fixes."""
    rmc_ms, gga_ms = (np.rint(times_s[one.indices] * 1000) for one in (rmc, gga))
    is_extra = ~np.isin(gga_ms, rmc_ms) & ~np.isnan(gga_ms)
    rmc_columns, gga_columns = _parse_fixes(rmc), _parse_fixes(gga)
    # Before NMEA 2.3 only GGA says that a fix is manual, simulated or estimated.
    for flag in ("is_void", "is_estimated"):
        is_flagged = (gga_columns[flag] > 0) & (gga.parse_field("mode") > 0)
        rmc_columns[flag] = rmc_columns[flag] + np.isin(rmc_ms, gga_ms[is_flagged])
    indices = np.concatenate([rmc.indices, gga.indices[is_extra]])
    order = np.argsort(indices)
    columns = {
        role: np.concatenate([values, gga_columns[role][is_extra]])[order]
        for role, values in rmc_columns.items()
    }
    if len(vtg.indices) and len(indices):
        _fill_velocities(columns, indices[order], vtg)
    is_void, is_estimated = columns.pop("is_void") > 0, columns.pop("is_estimated") > 0
    return {
        "time": pa.array(times_s[indices[order]]),
        **{role: pa.array(np.where(is_void, np.nan, values)) for role, values in columns.items()},
        "is_satellite_fix": pa.array(~is_void & ~is_estimated),
    }


def _parse_fixes(sentences: _Sentences) -> dict[str, FloatArray]:
    status = "status" if "status" in sentences.fields else "mode"
    is_void = sentences.match_field(status, pa.array(["V", ""]))
    return {
        "latitude_deg": _parse_degrees(sentences, "latitude", "north_south"),
        "longitude_deg": _parse_degrees(sentences, "longitude", "east_west"),
        "speed_mps": sentences.parse_field("knots") * KNOT,
        "heading_deg": sentences.parse_field("course"),
        "is_void": (is_void | sentences.match_field("mode", _NO_FIX_MODES)).astype(float),
        "is_estimated": sentences.match_field("mode", _ESTIMATED_MODES).astype(float),
    }


def _fill_velocities(columns: dict[str, FloatArray], indices: IntArray, vtg: _Sentences) -> None:
    """Fill missing speeds and headings from VTG, which has no time and follows its fix."""
    rows = np.searchsorted(indices, vtg.indices) - 1
    # A second VTG after one fix belongs to a fix whose sentence was lost.
    is_usable = (np.diff(rows, prepend=-1) > 0) & ~vtg.match_field("mode", _NO_FIX_MODES)
    speed_mps = vtg.parse_field("kmh") * KMH
    speed_mps = np.where(np.isnan(speed_mps), vtg.parse_field("knots") * KNOT, speed_mps)
    for role, values in (("speed_mps", speed_mps), ("heading_deg", vtg.parse_field("course"))):
        is_filled = is_usable & np.isnan(columns[role][rows])
        columns[role][rows[is_filled]] = values[is_filled]


def _parse_degrees(sentences: _Sentences, angle: str, hemisphere: str) -> FloatArray:
    degrees, minutes = np.divmod(sentences.parse_field(angle), 100)
    is_negative = sentences.match_field(hemisphere, pa.array(["S", "W"]))
    return np.asarray((degrees + minutes / 60) * np.where(is_negative, -1, 1))


FORMAT = FileFormat(build_text_detector("NMEA", _SIGNATURE), read_nmea)
