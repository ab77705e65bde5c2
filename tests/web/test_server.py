import resource
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import tamis


def judgements(project):
    return tamis.export(project, judgements=True).table


def test_other_sites_and_bad_requests_are_refused(start, find_project):
    app = start(find_project)
    body = app.judging(0, [1])
    for headers in (
        {"Host": f"other.example:{app.port}"},
        {"Host": "localhost.other.example"},
        {"Host": "other.example@localhost"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{app.port + 1}"},
    ):
        assert app.call("judge", body, **headers).status_code == 403
        assert app.call("export?kind=csv", **headers).status_code == 403
    assert app.client.post("api/judge", json=body).status_code == 403
    assert app.client.get("api/export?kind=csv").status_code == 403
    for path, sent, status in (
        ("judge", body | {"note": "x" * 2_000_000}, 413),
        ("judge", body | {"document": 2**70}, 400),
        ("judge", body | {"chosen": "random"}, 400),
        ("judge", body | {"classes": [7]}, 400),
        ("settings", {"settings": {"encoder": "/"}}, 400),
        ("settings", {"settings": {"recall": "many"}}, 400),
        ("classes", {"name": " "}, 400),
        ("columns", {"upload": ".."}, 404),
        ("documents/999", None, 404),
        ("invite", {"name": "ben"}, 403),
    ):
        response = app.call(path, sent)
        assert (response.status_code, "\n" in response.json()["error"]) == (status, False)
    assert judgements(find_project).height == 0
    assert app.call("judge", body, Origin=app.url.rstrip("/")).status_code == 200
    policy = app.client.get("").headers["content-security-policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


def test_beyond_this_machine_each_person_needs_their_link(start, find_project):
    # Any host but localhost needs tokens. This one is still on loopback.
    app = start(find_project, "--host", "127.0.0.2", "--name", "ana", "--people", "ben")
    bens = {"Authorization": f"Bearer {app.next_link().partition('#token=')[2]}"}
    for path in ("state", "documents/0", "export?kind=csv", "search?q=pin"):
        assert app.call(path, Authorization="Bearer wrong").status_code == 401
    assert app.call("judge", app.judging(0, [1]), "ana", **bens).status_code == 200
    assert judgements(find_project)["person"].to_list() == ["ben"]
    assert app.call("invite", {"name": "ana"}, **bens).status_code == 403
    token = app.ask("invite", {"name": "ben"})["token"]
    assert app.call("state", **bens).status_code == 401
    assert app.call("state", Authorization=f"Bearer {token}").json()["person"] == "ben"
    app.stop()
    assert token.encode() not in find_project.read_bytes()


def test_a_saved_label_survives_kill_9_and_a_clean_exit_leaves_one_file(start, find_project):
    app = start(find_project)
    document, sent = app.ask("next", {})["document"]["id"], []
    for _ in range(25):
        sent.append(app.judging(document, [2]))
        document = app.ask("judge", sent[-1])["document"]["id"]
    app.stop(signal.SIGKILL)
    again = start(find_project)
    assert again.ask("judge", sent[-1])["document"]["id"] == document
    assert again.stop(signal.SIGTERM)[0] == 0
    assert [path.name for path in Path().iterdir()] == [find_project.name]
    assert judgements(find_project)["document"].to_list() == [one["document"] for one in sent]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_with_no_room_gives_an_error_and_the_label_is_saved_once_there_is_some(
    start, find_project
):
    app = start(find_project)
    body = app.judging(app.ask("next", {})["document"]["id"], [1])
    size, unlimited = Path(f"{find_project}-wal").stat().st_size, resource.RLIM_INFINITY
    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (size, unlimited))
    response = app.call("judge", body)
    assert (response.status_code, "space" in response.json()["error"]) == (503, True)
    assert app.ask("state")["labelled"] == 0
    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert app.ask("judge", body)["state"]["labelled"] == 1
    assert judgements(find_project)["chosen"].to_list() in (["find"], ["random"])


def test_documents_that_another_process_adds_can_be_searched_at_once(start, find_project):
    app = start(find_project)
    assert app.ask("search?q=zebra")["total"] == 0
    tamis.add(find_project, [f"zebra number {n}" for n in range(700)])
    found = app.ask("search?q=zebras")
    assert (found["total"], found["unindexed"], len(found["results"])) == (700, 0, 50)


def test_two_processes_share_a_project(start, find_project):
    apps = [start(find_project), start(find_project)]

    def work(number):
        app, person = apps[number % 2], f"person {number}"
        document = app.ask("next", {}, person)["document"]["id"]
        for turn in range(30):
            body = {"request": f"{person} {turn}", "document": document, "classes": [1 + turn % 2]}
            document = app.ask("judge", body, person)["document"]["id"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    apps[0].ask("classes", {"id": 1, "name": "about PINs"})
    state = apps[1].ask("state")
    assert (state["labelled"], state["classes"][0]["name"]) == (120, "about PINs")
    assert judgements(find_project)["document"].n_unique() == 120
    with closing(sqlite3.connect(find_project)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_file_of_data_becomes_a_project_beside_it(start, ticket_frame, command):
    ticket_frame.write_csv("my tickets.csv")
    for labelled in range(2):
        app = start("my tickets.csv", "--classes", "a,b")
        assert app.ask("state")["project"] == "my tickets.tamis.db"
        answer = app.ask("judge", app.judging(labelled, [1]))
        assert (answer["state"]["documents"], answer["state"]["labelled"]) == (600, labelled + 1)
        app.stop()
    Path("my tickets.txt").write_text("something else\nentirely\n")
    assert "holds other documents" in command("label", "my tickets.txt", "--port", 0).err


def test_what_cannot_start_says_why_and_makes_nothing(command, folder, examples):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, words in (
            (["missing.csv"], "no file missing.csv"),
            (["--classes", "a,b"], "need a project"),
            ([examples / "new.csv", "--people", "ben"], "need --host"),
            (["--port", taken.getsockname()[1]], "another --port"),
        ):
            run = command("label", *arguments, "--no-browser")
            assert (run.status, words in run.err, run.err.count("\n")) == (1, True, 1)
    assert list(folder.iterdir()) == []
