"""`tamis.label`: run the labelling app until it is interrupted."""

import gc
import getpass
import ipaddress
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import uvicorn

from tamis.api.adding import add
from tamis.api.experiment import as_values
from tamis.api.progress import Progress, quietly
from tamis.data.files import AnyPath
from tamis.errors import TamisError
from tamis.native.threads import own_interrupts
from tamis.project.store import SUFFIX, is_project, project_for
from tamis.report.blocks import as_text
from tamis.web.access import LOOPBACK, checked_name, new_token
from tamis.web.app import make_app
from tamis.web.room import Room

_USUAL_PORT = 8642


def label(
    project: AnyPath | None = None,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    name: str | None = None,
    people: Any = (),
    browser: bool = True,
    threads: int | None = None,
    importing: Callable[[], AbstractContextManager[Progress]] = lambda: nullcontext(quietly),
    **options: Any,
) -> None:
    """Serve a project, or a file of data as a project beside it, or else a page to upload one.

    `options` are those of `tamis.add`. Any `host` but this machine's own needs a link for each of
    `people`. `importing` gives what shows the import's progress.
    """
    local, name = host in LOOPBACK, checked_name(name or _user_name())
    others = [checked_name(person) for person in as_values(people)]
    if project is None and (options or not local):
        raise TamisError("Those options need a project or a file of data. Name one.")
    if others and local:
        raise TamisError("Links for --people need --host. On this machine, people type their name.")
    with _listening(host, port) as listener, Room(name, threads, local=local) as room:
        if project is not None:
            with importing() as progress:
                project = _imported(project, options, progress)
            room.open(project)
        address = _address(listener)
        link = address if local else f"{address}#token={new_token(room.desk, name, owner=True)}"
        print(f"Labelling at {link}", flush=True)
        for person in others:
            if person != name:
                print(f"{person}: {address}#token={new_token(room.desk, person)}", flush=True)
        if not local:
            _say("Links are like passwords, and travel unencrypted: use a network that you trust.")
        _say("Every label is saved as it is given. Press Ctrl-C to stop.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        _serve(room, listener)


def _imported(named: AnyPath, options: dict[str, Any], progress: Progress) -> AnyPath:
    path = Path(named).expanduser()
    if str(named) == "-" or not path.exists():
        raise TamisError(
            f"There is no file {named}. Check the name, or leave it out to upload one."
        )
    ready = is_project(named) or path.name.endswith(SUFFIX)
    if ready and not options:
        return named
    project, data = (named, None) if ready else (project_for(path), named)
    result = add(project, data, merge=False, progress=progress, **options)
    _say(as_text([*result.notes, *result.blocks()[:-1]]))
    return project


def _listening(host: str, port: int | None) -> socket.socket:
    """Browsers can connect from now on, and wait until the app is ready."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return socket.create_server((host, _USUAL_PORT), family=family)
    try:
        return socket.create_server((host, port or 0), family=family)
    except OSError as error:
        raise TamisError(
            f"Cannot listen on {host}{f', port {port}' if port else ''} "
            f"({str(error.strerror).partition(' (')[0]}). Give another --port or --host."
        ) from None


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def _serve(room: Room, listener: socket.socket) -> None:
    # Answers are small, and must not wait for the acknowledgement of their headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    quiet: dict[str, Any] = {"log_level": "error", "lifespan": "off", "ws": "none"}
    config = uvicorn.Config(
        make_app(room), timeout_graceful_shutdown=5, timeout_keep_alive=120, **quiet
    )
    server, usual = uvicorn.Server(config), gc.get_threshold()
    # On a thread of its own, it also runs from a notebook, and leaves Ctrl-C to this one.
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    gc.set_threshold(50_000)
    own_interrupts()
    thread.start()
    try:
        with suppress(KeyboardInterrupt):
            while thread.is_alive():
                threading.Event().wait(0.5)
    finally:
        server.should_exit = True
        thread.join()
        gc.set_threshold(*usual)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "me"


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
