"""Listen on an address, and run an app there until it is interrupted."""

import gc
import ipaddress
import socket
import sys
import threading
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from tamis.errors import TamisError
from tamis.native.threads import restore_interrupt_handler

_WAITING = 2_048


def open_listener(host: str, port: int | None, usual: int) -> socket.socket:
    """Clients can connect from now on, and wait until the app is ready."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, usual), family=family, backlog=_WAITING)
    try:
        return socket.create_server((host, port or 0), family=family, backlog=_WAITING)
    except OSError as error:
        raise TamisError(
            f"Cannot listen on {host}{f', port {port}' if port else ''} "
            f"({str(error.strerror).partition(' (')[0]}). Give another --port or --host."
        ) from None


def listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def run_app(app: ASGIApp, listener: socket.socket) -> None:
    # Answers are small, and must not wait for the acknowledgement of their headers.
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
    server = uvicorn.Server(config)
    # On a thread of its own, it also runs from a notebook, and leaves Ctrl-C to this one.
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    restore_interrupt_handler()
    thread.start()
    try:
        with suppress(KeyboardInterrupt):
            while thread.is_alive():
                threading.Event().wait(0.5)
    finally:
        server.should_exit = True
        thread.join()
        gc.set_threshold(*usual)


def print_note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
