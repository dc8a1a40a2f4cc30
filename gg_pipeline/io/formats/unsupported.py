"""Formats that are recognized only in order to name them in the error."""

import re

from gg_pipeline.exceptions import InputError
from gg_pipeline.io.content import Content
from gg_pipeline.io.text import check_is_text

_BINARY_SIGNATURES = {
    "a video": rb".{4}(ftyp|moov|mdat)|RIFF.{4}AVI |\x1aE\xdf\xa3|G.{187}G.{187}G.{187}G.*\0",
    "an image": rb"\xff\xd8\xff|\x89PNG|GIF8",
    "a PDF document": rb"%PDF",
    "a database": rb"SQLite format|.{8}DUCK",
    "a legacy or encrypted Office file": rb"\xd0\xcf\x11\xe0",
    "an archive other than zip or gzip": rb"7z\xbc|Rar!|BZh\d1AY|\xfd7zX|\(\xb5/\xfd|.{257}ustar",
    "a Garmin FIT file": rb"[\x0c\x0e].{7}\.FIT",
}
_XML_PROLOG = rb"\s*(<[?!][^>]*>\s*)*<(\w+:)?"
# A Freematics line is `[time,]PID,value` with a hexadecimal or mnemonic PID, or `PID:value,…`.
_FREEMATICS_PID = rb"(10[CD]|ACC|GYR|LAT|LNG)"
_TEXT_SIGNATURES = {
    "a KML file": _XML_PROLOG + rb"kml\b",
    "a Garmin TCX file": _XML_PROLOG + rb"TrainingCenterDatabase\b",
    "a Freematics log, with one sensor per row": (
        rb"(?=([#$]?[\dA-Z]{1,10}([,:=][-\w.;*]{0,40}){1,60}\r?\n){3})"
        rb"(.*\n){0,50}?([#$]?\d+[,:=]|0[:=]\d+,(.*,)?)?" + _FREEMATICS_PID + rb"[,:=]-?\d"
    ),
}
_BINARY_PATTERNS = {name: re.compile(one, re.DOTALL) for name, one in _BINARY_SIGNATURES.items()}
_TEXT_PATTERNS = {name: re.compile(one) for name, one in _TEXT_SIGNATURES.items()}


def check_is_supported(content: Content) -> None:
    """Raise `InputError` if `content` is empty, binary data or a recognized unsupported format."""
    if not content.head:
        raise InputError("The file is empty. Copy it again, or remove it.")
    if not content.head.strip(b"\0"):
        raise InputError("The file begins with zeros, as half-copied files do. Copy it again.")
    if content.is_zip or content.is_parquet:
        return
    names = [name for name, pattern in _BINARY_PATTERNS.items() if pattern.match(content.head)]
    names = names or [name for name, one in _TEXT_PATTERNS.items() if one.match(content.text_head)]
    if names:
        raise InputError(
            f"This is {names[0]}, which is not supported. Export the data as CSV with one column "
            "per quantity or as GPX, or remove the file."
        )
    check_is_text(content.text_head)
