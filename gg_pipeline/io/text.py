"""Decode byte streams into blocks of complete UTF-8 lines."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits

_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CONTROL_CHARACTER = re.compile(rb"[\x01-\x08\x0e-\x19]")


def read_chunk(stream: IO[bytes], size: int) -> bytes:
    """Read at least `size` bytes, a multiple of 4, without splitting a multi-byte character."""
    chunk = stream.read(size)
    for _ in range(256):
        if chunk[-2:].isascii() or not (extra := stream.read(4)):
            break
        chunk += extra
    return chunk


def read_utf8_chunks(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Yield the text of `stream` as UTF-8, about `size` bytes at a time, without NUL padding."""
    decoder = None
    while chunk := read_chunk(stream, size):
        if decoder is None and (not chunk.isascii() or b"\0" in chunk):
            decoder = codecs.getincrementaldecoder(_detect_encoding(chunk))("replace")
        if decoder is not None:
            chunk = decoder.decode(chunk).replace("\ufeff", "").replace("\0", "").encode()
        yield chunk


def read_line_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield blocks of complete UTF-8 lines. Only the last line may lack its terminator."""
    block = b""
    for chunk in read_utf8_chunks(stream, limits.BLOCK_BYTES):
        end = block.rfind(b"\n") + 1
        if end:
            yield block[:end]
        block = block[end:] + chunk
        if b"\r" in block[:4096] and b"\n" not in block[:4096]:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        block = block.rstrip(b"\x1a")  # The end-of-file marker of DOS tools.
        _check_line_lengths(block)
    if block:
        yield block


def check_is_text(head: bytes) -> None:
    """Raise `InputError` if `head`, the start of a decoded file, is binary data."""
    if len(_CONTROL_CHARACTER.findall(head, 0, 512)) > 8:
        raise InputError(
            "This is binary data in no known format. Export the data as CSV, or remove the file."
        )


def _detect_encoding(chunk: bytes) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(chunk, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    # Numeric data gives the library's language statistics too few letters to rank the matches.
    ranked = sorted(matches, key=lambda match: ("\n" not in str(match), match.encoding == "cp1252"))
    return ranked[0].encoding if ranked else "cp1252"


def _check_line_lengths(block: bytes) -> None:
    start = 0
    while len(block) - start > limits.LINE_BYTES:
        start = block.rfind(b"\n", start, start + limits.LINE_BYTES + 1) + 1
        if not start:
            raise InputError(
                f"A line is over the limit of {limits.LINE_BYTES >> 10} KiB, so this is not a "
                "table with one row to a line. Export it as CSV."
            )
