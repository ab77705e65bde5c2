"""Listening on an address, and running an ASGI app there until it is interrupted."""

import gc
import ipaddress
import socket
import ssl
import sys
import threading
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from tamis.errors import TamisError
from tamis.native.threads import restore_interrupt_handler

_BACKLOG = 2_048
# Requests allocate many short-lived objects, so the collector runs less often than by default.
_GC_THRESHOLD = 50_000
_POLL_SECONDS = 0.5


def open_listener(host: str, port: int | None, default_port: int) -> socket.socket:
    """Return a listening socket. Without a `port` it is `default_port`, or else any free one.

    Clients can connect from now on, and wait until the app is ready.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, default_port), family=family, backlog=_BACKLOG)
    try:
        return socket.create_server((host, port or 0), family=family, backlog=_BACKLOG)
    except OSError as error:
        address = f"{host}, port {port}" if port else host
        cause = str(error.strerror).partition(" (")[0]
        raise TamisError(
            f"Cannot listen on {address} ({cause}). Give another --port or --host."
        ) from None


def listener_url(listener: socket.socket, host_option: str, *, is_https: bool) -> str:
    """Return the URL at which a socket that listens on `host_option` can be reached."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    elif is_https:
        # A certificate is valid for the name that the user gave, and seldom for its address.
        host = host_option
    if ":" in host:
        host = f"[{host}]"
    return f"{'https' if is_https else 'http'}://{host}:{port}/"


def run_app(app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
    """Serve `app` with uvicorn until Ctrl-C, over HTTPS if there is a `tls` context."""
    # Turn off Nagle's algorithm, or a small body would wait until its headers are acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=5,
        timeout_keep_alive=120,
    )
    # Loading resets the context, and the server loads only a config that is not loaded yet.
    config.load()
    config.ssl = tls
    server = uvicorn.Server(config)
    # On its own thread, uvicorn also runs from a notebook, and leaves Ctrl-C to this thread.
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    previous_threshold = gc.get_threshold()
    gc.set_threshold(_GC_THRESHOLD)
    restore_interrupt_handler()
    thread.start()
    try:
        with suppress(KeyboardInterrupt):
            while thread.is_alive():
                threading.Event().wait(_POLL_SECONDS)
    finally:
        server.should_exit = True
        thread.join()
        gc.set_threshold(*previous_threshold)


def print_note(text: str) -> None:
    """Print a message for the user to standard error."""
    print(text, file=sys.stderr, flush=True)
