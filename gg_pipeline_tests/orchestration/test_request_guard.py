import socket
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest
from starlette import requests

from gg_pipeline.exceptions import GGError
from gg_pipeline.orchestration.request_guard import find_refusal_reason
from gg_pipeline.orchestration.serving import _bind_loopback_port
from gg_pipeline_tests.data_directories import create_data_directory
from gg_pipeline_tests.orchestration.servers import start_ui

MUTATION = quote("mutation { reloadWorkspace { __typename } }")
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Protocol": "graphql-ws",
}


def find_reason(query="", method="GET", **headers):
    scope = {
        "type": "http",
        "method": method,
        "query_string": query.encode(),
        "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
    }
    return find_refusal_reason(requests.HTTPConnection(scope))


@pytest.mark.parametrize("host", ["127.0.0.1:3000", "localhost:8080", "LOCALHOST", "[::1]:9"])
def test_a_loopback_host_is_accepted_on_any_port(host):
    assert find_reason(host=host) is None
    assert find_reason(host=host, origin=f"http://{host}", method="POST") is None


@pytest.mark.parametrize("host", ["", "a.example", "localhost.example", "127.0.0.1.example:3000"])
def test_a_foreign_host_is_refused(host):
    assert "Host" in find_reason(host=host, origin=f"http://{host}")


@pytest.mark.parametrize("origin", ["null", "https://a.example", "http://localhost:3001", ""])
def test_a_foreign_origin_is_refused(origin):
    assert "Origin" in find_reason(host="localhost:3000", origin=origin)


@pytest.mark.parametrize(
    "query",
    [f"query={MUTATION}", f"query=%7Ba%7D&query={MUTATION}", "query=%23%0A%6Dutation%7Ba%7D"],
)
def test_a_mutation_is_refused_by_get_and_accepted_by_post(query):
    assert "POST" in find_reason(query, host="localhost")
    assert find_reason(query, "POST", host="localhost") is None


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(GGError, match=f"port {port}"):
            _bind_loopback_port(port)


def get_status_code(url, path, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=120)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.slow
def test_the_ui_refuses_foreign_hosts_foreign_origins_and_get_mutations(tmp_path):
    tunnel = {"Host": "localhost:8080", "Origin": "http://localhost:8080"}
    with start_ui(create_data_directory(tmp_path, drivers={})) as url:
        for path, headers, accepted_code in [("/", {}, 200), ("/graphql", WEBSOCKET_HEADERS, 101)]:
            assert get_status_code(url, path, **headers, Origin=url) == accepted_code
            assert get_status_code(url, path, **headers, **tunnel) == accepted_code
            assert get_status_code(url, path, **headers, Host="a.example") == 403
            assert get_status_code(url, path, **headers, Origin="http://a.example") == 403
        assert get_status_code(url, f"/graphql?query={MUTATION}") == 403
        assert get_status_code(url, f"/graphql?query={quote('{ version }')}") == 200
