import gzip
import io
import os

import pytest
from openpyxl import Workbook

from gg_pipeline.exceptions import InputError
from gg_pipeline.io import limits
from gg_pipeline_tests.io.samples import (
    create_zip,
    format_csv,
    format_gpx,
    read_path,
    simulate_drive,
)

TEXT = format_csv(simulate_drive())
PADDED = (TEXT + "\n" * (limits.FREE_EXPANSION_BYTES + 1)).encode()


def create_sparse_workbook():
    book = Workbook()
    book.active["A1"], book.active["XFD1000000"] = "timestamp", 1
    book.save(file := io.BytesIO())
    return file.getvalue()


REJECTED_INPUTS = {
    "is empty": lambda: b"",
    "empty. Copy": lambda: "\ufeff\r\n\r\n",
    "no rows": lambda: "timestamp,speed_kmh\n",
    "no position, speed or acceleration": lambda: "timestamp,rpm\n1749795302,900\n",
    "no longitude": lambda: "timestamp,latitude\n1749795302,48\n",
    "a video": lambda: b"\0\0\0\x18ftypmp42" + bytes(range(256)),
    "binary data": lambda: bytes(range(1, 256)) * 9,
    "begins with zeros": lambda: bytes(20_000),
    "half-copied .*Parquet": lambda: simulate_drive().to_parquet()[:-100],
    "half-copied .*ended": lambda: gzip.compress(TEXT.encode())[:-100],
    "half-copied .*zip": lambda: create_zip({"a.csv": TEXT})[:-100],
    "GPX is damaged": lambda: format_gpx(simulate_drive())[:-100],
    "not GPX": lambda: "<!DOCTYPE html>\n<html><body>Sign in</body></html>",
    "entities": lambda: '<!DOCTYPE gpx [<!ENTITY a "b">]><gpx>&a;</gpx>',
    "nested past the limit of 32": lambda: "<gpx>" + "<a>" * 100_000,
    "element is over the limit": lambda: "<gpx><name>" + "a" * 2**23,
    "line is over the limit": lambda: TEXT + "9" * 2**20,
    "2,000 columns": lambda: "timestamp,speed_kmh" + ",x" * 2000 + "\n",
    "expands past the limit": lambda: gzip.compress(PADDED, 6),
    "expands past": lambda: create_zip({"a.csv": PADDED}),
    "Archives are nested": lambda: gzip.compress(gzip.compress(gzip.compress(TEXT.encode()))),
    "10,000 files": lambda: create_zip(dict.fromkeys(map(str, range(10_001)), "")),
    "cells to a sheet": create_sparse_workbook,
}


@pytest.mark.parametrize("cause", REJECTED_INPUTS)
def test_what_cannot_be_read_is_refused_with_the_cause(read_content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(REJECTED_INPUTS[cause]())


def test_a_file_past_the_size_limit(read_content, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", len(TEXT) - 1)
    with pytest.raises(InputError, match="Split it"):
        read_content(TEXT)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        read_path(tmp_path / "gone.csv")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        read_path(tmp_path / "pipe")
