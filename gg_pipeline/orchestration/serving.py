"""Serve the Dagster UI and run its daemons, in one process on loopback."""

import os
import signal
import socket
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

import uvicorn
from starlette.types import ASGIApp

from gg_pipeline.exceptions import GGError
from gg_pipeline.orchestration.instance import open_instance
from gg_pipeline.orchestration.internals import start_services
from gg_pipeline.orchestration.request_guard import RequestGuard
from gg_pipeline.settings import OperationSettings, Settings
from gg_pipeline.storage.paths import DataDirectory

_DEFINITIONS_MODULE = "gg_pipeline.definitions"
_POLL_INTERVAL_S = 2
_CODE_SERVER_CHECK_INTERVAL_S = 60


def serve_ui(directory: DataDirectory, port: int) -> None:
    """Serve the UI for `directory` at 127.0.0.1:`port` until SIGINT or SIGTERM.

    The definitions are reloaded when `[operations]` in settings.toml changes, because the
    schedule's time is part of them, and when their code server has died.
    """
    loaded_settings = Settings.read(directory.settings).operations
    os.environ.update(
        DAGSTER_HOME=str(directory.dagster_home),
        GG_DATA=str(directory.root),
        PYTHONWARNINGS="ignore",
    )
    warnings.simplefilter("ignore")
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        _bind_loopback_port(port) as listener,
        open_instance(directory) as instance,
        start_services(instance, _DEFINITIONS_MODULE, _POLL_INTERVAL_S) as services,
        _start_web_server(RequestGuard(services[0]), listener) as web_thread,
    ):
        _, workspace, controller = services
        checked_at = time.monotonic()
        while web_thread.is_alive():
            time.sleep(_POLL_INTERVAL_S)
            controller.check_daemon_threads()
            settings = _read_valid_settings(directory) or loaded_settings
            needs_reload = settings != loaded_settings
            if time.monotonic() - checked_at > _CODE_SERVER_CHECK_INTERVAL_S:
                workspace.refresh_workspace()
                needs_reload |= workspace.has_code_location_error(_DEFINITIONS_MODULE)
                checked_at = time.monotonic()
            if needs_reload:
                workspace.reload_workspace()
                loaded_settings = settings
        raise GGError("The UI's web server stopped unexpectedly.")


def _read_valid_settings(directory: DataDirectory) -> OperationSettings | None:
    """Return None for invalid settings, which the next run reports."""
    try:
        return Settings.read(directory.settings).operations
    except (GGError, OSError):
        return None


def _bind_loopback_port(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise GGError(f"Cannot listen on port {port}: {reason}. Choose another --port.") from None


@contextmanager
def _start_web_server(application: ASGIApp, listener: socket.socket) -> Iterator[Thread]:
    config = uvicorn.Config(application, log_level="warning", timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), name="web-server", daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join()
