"""Undo, notes, corrections and links, through the app."""

from playwright.sync_api import expect

import tamis

# Any host but the three names of loopback needs links. This one is still on this machine.
TEAM = ("--host", "127.0.0.2", "--name", "ana", "--people", "ben")


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def exported(project, column):
    return tamis.export(project, predictions=False).table[column].to_list()


def test_links_last_through_a_restart_until_they_are_revoked(start, restart, find_project):
    first = start(find_project, *TEAM)
    ben = bearer(first.next_link().partition("#token=")[2])
    app = restart(first)
    ben_again = bearer(app.next_link().partition("#token=")[2])

    def status(*links):
        return [app.call("state", **link).status_code for link in links]

    assert app.call("state", **bearer(first.token)).json()["owner"]
    assert app.call("judge", app.judging(0, [1]), **ben).status_code == 200
    for path in ("invite", "people/revoke", "people/remove", "people/restore"):
        assert app.call(path, {"name": "ana"}, **ben).status_code == 403
    assert app.call("people/revoke", {"name": "ana"}).status_code == 400

    app.ask("people/revoke", {"name": "ben"})
    assert status(ben, ben_again) == [401, 401]
    revocation = app.ask("undo", {})["confirm"]
    assert revocation["description"] == "revoking the links of ben"
    app.ask("undo", {"action": revocation["id"]})
    assert status(ben, ben_again) == [200, 200]

    # The answer to the first request is lost, so the page sends it again.
    renewal = {"name": "ben", "request": "renew ben"}
    lost, received = (bearer(app.ask("invite", renewal)["token"]) for _ in range(2))
    assert status(ben, lost, received) == [401, 200, 200]
    app.ask("people/remove", {"name": "ben"})
    assert status(received) == [401]
    app.ask("people/restore", {"name": "ben"})
    latest = app.ask("actions")["actions"][0]
    assert app.call("undo", {"action": latest["id"]}, **received).status_code == 403


def test_the_undo_key_asks_before_it_reverses_anything_unexpected(start, find_project):
    app = start(find_project)

    def undo(**body):
        answer = app.ask("undo", body)
        return answer["undone"] or f"{answer['confirm']['description']}?"

    document = app.ask("next", {})["document"]["id"]
    app.ask("judge", app.judging(document, [1]) | {"note": "why", "made": 20})
    for body in ({"page": "review"}, {"page": "label", "made": 10}, {"ask": True}):
        assert undo(**body) == "the label “relevant”?"
    app.ask("classes", {"id": 1, "into": 2})
    assert undo(page="label") == "merging “relevant” into “irrelevant”?"
    undo(action=app.ask("actions")["actions"][0]["id"])
    undone = undo(page="label", request="the same undo")
    assert (undone["address"], undone["classes"], undone["note"]) == ("#/", [1], "why")
    assert undo(page="label", request="the same undo") == undone
    assert app.ask("next", {})["document"]["id"] == document


def test_notes_corrections_and_undo_on_the_history_page(start, visit, find_project):
    app = start(find_project, "--name", "ana")
    app.ask("judge", app.judging(0, [1]), person="ben")
    page = visit(f"{app.url}#/history?show=all")
    page.locator(".list a").click()
    page.get_by_role("button", name="Note").click()
    page.get_by_label("Note", exact=True).fill("check this")
    page.go_back()
    expect(page.locator(".list a")).to_contain_text("“check this”")

    page.locator(".list a").click()
    expect(page.get_by_label("Note", exact=True)).to_have_value("check this")
    app.ask("classes", {"name": "unsure"}, person="carla")
    app.ask("judge", app.judging(0, [3]) | {"chosen": "search"}, person="carla")
    page.get_by_role("button", name="irrelevant").click()
    expect(page.get_by_text("meanwhile carla gave this document")).to_be_visible()
    expect(page.locator(".judgements")).to_contain_text("carla")
    page.get_by_role("button", name="irrelevant").click()
    page.get_by_label("Whose").select_option("notes")
    expect(page.locator(".list .chip")).to_have_text("irrelevant")

    page.get_by_role("link", name="All actions").click()
    page.get_by_role("button", name="Undo adding a note").click()
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.locator(".entries s")).to_have_text("Adding a note")
    assert (exported(find_project, "label")[0], exported(find_project, "comment")[0]) == (
        "irrelevant",
        None,
    )


def test_team_shows_an_invitee_at_once_and_follows_their_work(start, visit, find_project):
    app = start(find_project, *TEAM)
    page = visit(app.link)
    page.get_by_role("link", name="Team").click()
    page.get_by_label("Invite a person").fill("carla")
    page.get_by_role("button", name="Make a link").click()
    carla = page.locator(".entries li", has_text="carla")
    expect(carla).to_contain_text("0 labels")
    token = page.get_by_label("Link for").input_value().partition("#token=")[2]
    app.call("judge", app.judging(0, [1]), **bearer(token))
    expect(carla).to_contain_text("1 label")

    page.get_by_role("button", name="Remove carla").click()
    page.get_by_label("Set their labels and notes aside").check()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(carla).to_contain_text("removed · 1 label set aside")
    assert exported(find_project, "label")[0] is None
    page.get_by_role("button", name="Bring back carla").click()
    expect(carla).to_contain_text("1 label")
