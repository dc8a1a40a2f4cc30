import os
import sys

import pytest

from gg_pipeline.io import find_recordings


def create_files(directory, *names):
    for name in names:
        path = directory / "recordings" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("abc")


def list_sources(directory):
    return [
        (one.path.removeprefix("recordings/"), one.driver_id) for one in find_recordings(directory)
    ]


def test_files_at_any_depth_without_the_junk(tmp_path):
    assert find_recordings(tmp_path) == []
    create_files(tmp_path, "fleet.csv", "007/2025/june/a.gpx", "Jose\u0301/b.csv", "007/clip.mp4")
    create_files(tmp_path, ".DS_Store", "007/~$a.xlsx", "007/a.csv.part", ".git/x", "007/Thumbs.db")
    assert list_sources(tmp_path) == [
        ("007/2025/june/a.gpx", "007"),
        ("007/clip.mp4", "007"),
        ("Jose\u0301/b.csv", "José"),
        ("fleet.csv", None),
    ]
    modified_ns = (tmp_path / "recordings/fleet.csv").stat().st_mtime_ns
    source = find_recordings(tmp_path)[-1]
    assert (source.size, source.modified_ns) == (3, modified_ns)


def test_a_sensor_logger_directory_is_one_source_and_hides_no_other(tmp_path):
    create_files(tmp_path, "a/day/Location.csv", "a/day/Accelerometer.csv", "a/day/Gyroscope.csv")
    create_files(tmp_path, "a/day/trip-2.gpx", "b/Location.csv")
    assert list_sources(tmp_path) == [
        ("a/day", "a"),
        ("a/day/trip-2.gpx", "a"),
        ("b/Location.csv", "b"),
    ]
    assert find_recordings(tmp_path)[0].size == 9


@pytest.mark.skipif(sys.platform != "linux", reason="needs links and names of arbitrary bytes")
def test_links_are_followed_but_not_in_circles_and_odd_names_give_text_ids(tmp_path):
    create_files(tmp_path, "a/1.csv", os.fsdecode(b"Jos\xe9/2.csv"))
    root = tmp_path / "recordings"
    (root / "a/up").symlink_to(root)
    (root / "a/self").symlink_to(root / "a/self")
    (root / "b").symlink_to(root / "a")
    assert list_sources(tmp_path)[1:] == [
        ("a/1.csv", "a"), ("a/self", "a"), ("b/1.csv", "b"), ("b/self", "b"),
    ]  # fmt: skip
    assert list_sources(tmp_path)[0][1] == "José"


def test_a_directory_that_cannot_be_listed_is_reported(tmp_path, monkeypatch):
    create_files(tmp_path, "a/1.csv", "b/2.csv")
    scandir = os.scandir

    def scandir_with_denial(path):
        if path.name == "a":
            raise PermissionError
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir_with_denial)
        assert list_sources(tmp_path) == [("a", "a"), ("b/2.csv", "b")]
