import tamis


def test_an_upload_offers_subject_and_description_and_tells_repeated_headers_apart(start, folder):
    app = start()
    rows = [f"Help,please look at problem {n} soon,{'ab'[n % 2]},{'xyz'[n % 3]}" for n in range(12)]
    content = "\n".join(["Subject,Description,label,label", *rows])
    headers = {"Tamis-Person": "ana"}
    upload = app.client.post("api/upload?name=a.csv", content=content, headers=headers).json()
    found = app.ask("columns", upload)
    assert (found["text"], found["label"]) == (["Subject", "Description"], "label_1")
    app.ask("import", upload | {"text": found["text"], "label": found["label"]})
    assert tamis.add(folder / "a.tamis.db").classes == ["a", "b"]
