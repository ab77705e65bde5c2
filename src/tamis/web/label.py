"""`tamis.label`: run the labelling app until it is interrupted."""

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
from tamis.project.actions import command_actor
from tamis.project.people import has_link, is_removed
from tamis.project.session import Session
from tamis.project.store import SUFFIX, default_project_path, is_project
from tamis.report.blocks import render_text
from tamis.serve.listener import listener_url, open_listener, print_note, run_app
from tamis.serve.security import LOOPBACK
from tamis.serve.tls import load_tls_context
from tamis.web.app import create_app
from tamis.web.auth import issue_token, validate_name
from tamis.web.state import AppState


@takes(LabelAppOptions)
def label(options: LabelAppOptions) -> None:
    """Run the labelling app, in which a model learns what to show next, until it is interrupted.

    It prints its address on standard output. Ctrl-C ends it, and is no error.
    """
    is_local = options.host in LOOPBACK
    name = validate_name(options.name or command_actor().person)
    people = [validate_name(person) for person in as_values(options.people)]
    import_options = options.select(ImportOptions).without("progress")
    if options.project is None and (import_options.changed() or not is_local):
        raise TamisError("Those options need a project or a file of data. Name one.")
    if people and is_local:
        raise TamisError("Links for --people need --host. On this machine, people type their name.")
    tls = load_tls_context(options.certfile, options.keyfile)
    with (
        open_listener(options.host, options.port, DEFAULT_PORT) as listener,
        AppState(name, options.threads, local=is_local) as app_state,
    ):
        if options.project is not None:
            app_state.open(_import_if_needed(options.project, import_options, options.progress))
        link = listener_url(listener, options.host, is_https=tls is not None)
        if is_local:
            print(f"Labelling at {link}", flush=True)
        else:
            link = _print_links(app_state.session, link, name, people)
        print_note("Every label is saved as it is given. Press Ctrl-C to stop.")
        if options.browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        run_app(create_app(app_state), listener, tls)


def _print_links(session: Session, address: str, owner: str, people: list[str]) -> str:
    """Print a link for the owner and for each of `people`, and return the owner's.

    The project has only the hashes of earlier links, so it cannot print those again. Each start
    adds new ones instead, and the earlier ones keep working.
    """
    with session.read_transaction():
        had_links = has_link(session.project, owner)
        removed = [person for person in people if is_removed(session.project, person)]
    owner_link = f"{address}#token={issue_token(session, owner, owner=True)}"
    print(f"Labelling at {owner_link}", flush=True)
    for person in people:
        if person in removed:
            print_note(f"{person} was removed from the project, and gets no link.")
        elif person != owner:
            print(f"{person}: {address}#token={issue_token(session, person)}", flush=True)
    if had_links:
        print_note("Earlier links still work, until they are revoked on the Team page.")
    if address.startswith("https:"):
        print_note("Links are like passwords: give each only to its person.")
    else:
        print_note(
            "Links are like passwords, and travel unencrypted: use a network that you trust, "
            "or give --certfile."
        )
    return owner_link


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
