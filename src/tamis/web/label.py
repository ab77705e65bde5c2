"""`tamis.label`: run the labelling app until it is interrupted."""

import getpass
import threading
import webbrowser
from pathlib import Path

from tamis.api.add import add
from tamis.errors import TamisError
from tamis.interface.functions import takes
from tamis.options.aliases import FilePath
from tamis.options.commands.label import DEFAULT_PORT, LabelAppOptions
from tamis.options.project import ImportOptions
from tamis.options.values import as_values
from tamis.progress import FINISHED, Progress
from tamis.project.store import SUFFIX, default_project_path, is_project
from tamis.report.blocks import render_text
from tamis.serve.listener import listener_url, open_listener, print_note, run_app
from tamis.serve.security import LOOPBACK
from tamis.web.app import create_app
from tamis.web.auth import issue_token, validate_name
from tamis.web.state import AppState


@takes(LabelAppOptions)
def label(options: LabelAppOptions) -> None:
    """Run the labelling app, in which a model learns what to show next, until it is interrupted.

    It prints its address on standard output. Ctrl-C ends it, and is no error.
    """
    is_local = options.host in LOOPBACK
    name = validate_name(options.name or _user_name())
    people = [validate_name(person) for person in as_values(options.people)]
    import_options = options.select(ImportOptions).without("progress")
    if options.project is None and (import_options.given() or not is_local):
        raise TamisError("Those options need a project or a file of data. Name one.")
    if people and is_local:
        raise TamisError("Links for --people need --host. On this machine, people type their name.")
    with (
        open_listener(options.host, options.port, DEFAULT_PORT) as listener,
        AppState(name, options.threads, local=is_local) as app_state,
    ):
        if options.project is not None:
            app_state.open(_import_if_needed(options.project, import_options, options.progress))
        address = link = listener_url(listener)
        if not is_local:
            link = f"{address}#token={issue_token(app_state.session, name, owner=True)}"
        print(f"Labelling at {link}", flush=True)
        for person in people:
            if person != name:
                token = issue_token(app_state.session, person)
                print(f"{person}: {address}#token={token}", flush=True)
        if not is_local:
            print_note(
                "Links are like passwords, and travel unencrypted: use a network that you trust."
            )
        print_note("Every label is saved as it is given. Press Ctrl-C to stop.")
        if options.browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        run_app(create_app(app_state), listener)


def _import_if_needed(name: FilePath, options: ImportOptions, progress: Progress) -> FilePath:
    """Return the project to open. A file of data is first imported into a project beside it."""
    path = Path(name).expanduser()
    if str(name) == "-" or not path.exists():
        raise TamisError(f"There is no file {name}. Check the name, or leave it out to upload one.")
    names_project = is_project(name) or path.name.endswith(SUFFIX)
    if names_project and not options.given():
        return name
    project = name if names_project else default_project_path(path)
    data = None if names_project else name
    result = add(project, data, merge=False, progress=progress, **options.given())
    progress(FINISHED, None)
    # The last block suggests running tamis label.
    print_note(render_text([*result.notes, *result.blocks()[:-1]]))
    return project


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "me"
