"""Start `gg ui` or `dagster dev` on a free loopback port, and query it."""

import json
import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.request import Request, urlopen

from gg_pipeline_tests.data_directories import GG, wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def query_graphql(url, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = Request(f"{url}/graphql", body, {"Content-Type": "application/json"})
    with urlopen(request, timeout=300) as response:
        return json.load(response)["data"]


def has_loaded_assets(url):
    with suppress(OSError):
        return bool(query_graphql(url, "{ assetNodes { id } }")["assetNodes"])
    return False


@contextmanager
def start_server(command, **options):
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    server = subprocess.Popen([*command, "--port", str(port)], start_new_session=True, **options)
    try:
        wait_until(lambda: server.poll() is not None or has_loaded_assets(url), 600)
        assert server.poll() is None
        yield url, server
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextmanager
def start_ui(directory):
    with start_server([*GG, "ui", "--data", str(directory.root)]) as (url, server):
        yield url
    assert server.returncode == 0
