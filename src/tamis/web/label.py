"""`tamis.label`: run the labelling app until it is interrupted."""

import getpass
import threading
import webbrowser
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from tamis.api.add import add
from tamis.data.files import AnyPath
from tamis.errors import TamisError
from tamis.options.values import as_values
from tamis.progress import Progress, no_progress
from tamis.project.store import SUFFIX, default_project_path, is_project
from tamis.report.blocks import render_text
from tamis.serve.listener import listener_url, open_listener, print_note, run_app
from tamis.serve.security import LOOPBACK
from tamis.web.app import create_app
from tamis.web.auth import issue_token, validate_name
from tamis.web.state import AppState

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
    importing: Callable[[], AbstractContextManager[Progress]] = lambda: nullcontext(no_progress),
    **options: Any,
) -> None:
    """Serve a project, or a file of data as a project beside it, or else a page to upload one.

    `options` are those of `tamis.add`. Any `host` but this machine's own needs a link for each of
    `people`. `importing` gives what shows the import's progress.
    """
    local, name = host in LOOPBACK, validate_name(name or _user_name())
    others = [validate_name(person) for person in as_values(people)]
    if project is None and (options or not local):
        raise TamisError("Those options need a project or a file of data. Name one.")
    if others and local:
        raise TamisError("Links for --people need --host. On this machine, people type their name.")
    with (
        open_listener(host, port, _USUAL_PORT) as listener,
        AppState(name, threads, local=local) as app_state,
    ):
        if project is not None:
            with importing() as progress:
                project = _imported(project, options, progress)
            app_state.open(project)
        address = listener_url(listener)
        link = (
            address
            if local
            else f"{address}#token={issue_token(app_state.session, name, owner=True)}"
        )
        print(f"Labelling at {link}", flush=True)
        for person in others:
            if person != name:
                print(
                    f"{person}: {address}#token={issue_token(app_state.session, person)}",
                    flush=True,
                )
        if not local:
            print_note(
                "Links are like passwords, and travel unencrypted: use a network that you trust."
            )
        print_note("Every label is saved as it is given. Press Ctrl-C to stop.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        run_app(create_app(app_state), listener)


def _imported(named: AnyPath, options: dict[str, Any], progress: Progress) -> AnyPath:
    path = Path(named).expanduser()
    if str(named) == "-" or not path.exists():
        raise TamisError(
            f"There is no file {named}. Check the name, or leave it out to upload one."
        )
    ready = is_project(named) or path.name.endswith(SUFFIX)
    if ready and not options:
        return named
    project, data = (named, None) if ready else (default_project_path(path), named)
    result = add(project, data, merge=False, progress=progress, **options)
    print_note(render_text([*result.notes, *result.blocks()[:-1]]))
    return project


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "me"
