def upload(app, name, content):
    headers = {"Tamis-Person": "ana"}
    return app.client.post(f"api/upload?name={name}", content=content, headers=headers).json()


def test_the_page_names_the_formats_and_takes_one_of_them(start):
    app = start()
    assert "MEDLINE" in app.ask("state")["formats"]
    sent = upload(app, "a.nbib", b"PMID- 1\nTI  - Otters\n\nPMID- 2\nTI  - Baboons\n")
    assert app.ask("columns", sent)["text"] == ["title", "abstract"]
    app.ask("import", sent)
    assert app.ask("state")["documents"] == 2
