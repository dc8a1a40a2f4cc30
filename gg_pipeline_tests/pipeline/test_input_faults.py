"""A damaged or missing input moves no score, is named, and is harmless once it is repaired."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gg_pipeline import GGError, preprocessing
from gg_pipeline.pipeline import webhook
from gg_pipeline_tests.data_directories import (
    add_settings,
    add_trips,
    assert_tables_equal,
    list_open_alerts,
    read_published_tables,
    run_pipeline,
    run_query,
)

SCORES = "FROM scores ORDER BY driver_id"
DAMAGE = {
    "empty": lambda content: b"",
    "half-copied": lambda content: content[: len(content) // 2],
    "header only": lambda content: content.partition(b"\n")[0],
    "garbage": lambda content: bytes(range(256)) * 100,
    "zeroed": lambda content: bytes(len(content)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_recording_keeps_its_last_good_rows(gg, published, damage):
    before, scores = read_published_tables(published), run_query(published.warehouse, SCORES)
    file = published.recordings / "bold/second.csv"
    content = file.read_bytes()
    file.write_bytes(DAMAGE[damage](content))
    for _ in range(2):
        run_pipeline(published)
    assert run_query(published.warehouse, SCORES) == scores
    assert list_open_alerts(published) == [("rejected_file", "bold"), ("stale_driver", "bold")]
    code, output, _ = gg(published, "status", "--check")
    assert code == 1
    assert "bold/second.csv" in output

    file.write_bytes(content)
    run_pipeline(published)
    assert_tables_equal(read_published_tables(published), before)
    assert gg(published, "status", "--check")[0] == 0
    assert run_query(published.warehouse, "SELECT count(resolved_at) FROM alerts") == [(2,)]


def test_a_file_that_really_shrank_can_be_confirmed(published):
    file = published.recordings / "bold/second.csv"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:500]))
    run_pipeline(published, confirm_removals=True)
    sql = "SELECT rows_read, status FROM recording_files WHERE path LIKE '%bold/second.csv'"
    assert run_query(published.warehouse, sql) == [(499, "read")]
    assert list_open_alerts(published) == []


def test_a_stage_that_raises_for_a_known_driver_keeps_their_results(published, monkeypatch):
    scores = run_query(published.warehouse, SCORES)
    add_trips(published, "bold")
    with monkeypatch.context() as patch:
        patch.setattr(preprocessing, "clean_rows", lambda *_: 1 / 0)
        run_pipeline(published)
    assert run_query(published.warehouse, SCORES) == scores
    assert list_open_alerts(published) == [("stale_driver", "bold")]
    run_pipeline(published)
    assert run_query(published.warehouse, SCORES) != scores
    assert list_open_alerts(published) == []


@pytest.mark.parametrize("name", ["settings.toml", "crashes.csv"])
def test_a_missing_input_stops_publication_until_confirmed(gg, published, name):
    (published.root / "crashes.csv").write_text("driver_id,crashes\nbold,1\nbrisk,0\n")
    run_pipeline(published)
    before = read_published_tables(published)
    (published.root / name).unlink()
    with pytest.raises(GGError, match=f"{name} existed .* --confirm-removals"):
        run_pipeline(published)
    assert_tables_equal(read_published_tables(published), before)
    code, output, _ = gg(published, "status", "--check")
    assert (code, name in output) == (1, True)
    run_pipeline(published, confirm_removals=True)
    assert ("run_failed", None) not in list_open_alerts(published)


def test_a_rewrite_with_the_same_size_and_time_is_read(published):
    file = published.recordings / "bold/first.csv"
    status, lines = file.stat(), file.read_text().splitlines(keepends=True)
    lines[1] = "1999" + lines[1][4:]
    file.write_text("".join(lines))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    run_pipeline(published)
    assert run_query(published.warehouse, "SELECT year(min(recorded_at)) FROM raw_recordings") == [
        (1999,)
    ]


@pytest.fixture
def receiver():
    """A webhook on loopback, which answers each request with the next of its `statuses`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.statuses.pop(0)
            server.requests.append((status, body))
            if status is None:
                server.released.wait(30)
            self.send_response(status or 500)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.statuses, server.requests, server.released = [], [], threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_an_alert_is_posted_until_it_has_been_delivered_once(published, receiver, monkeypatch):
    add_settings(published, f'webhook_url = "http://127.0.0.1:{receiver.server_port}/alerts"')
    (published.recordings / "bold/broken.csv").touch()
    receiver.statuses += [None, 503, 200]
    with monkeypatch.context() as patch:
        patch.setattr(webhook, "TIMEOUT_S", 0.5)
        run_pipeline(published)
    receiver.released.set()
    for _ in range(3):
        run_pipeline(published)
    assert [status for status, _ in receiver.requests] == [None, 503, 200]
    (alert,) = receiver.requests[-1][1]["alerts"]
    assert (alert["kind"], alert["driver_id"]) == ("rejected_file", "bold")
