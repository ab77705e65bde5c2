import zipfile
from email.message import EmailMessage

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from tamis import TamisError
from tamis.data.reader import open_table
from tamis.data.source import SourceOptions


@pytest.fixture
def read(folder):
    def write_and_read(files=(), name="pile"):
        for file, content in dict(files).items():
            (folder / "pile" / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / "pile" / file).write_bytes(bytes(content))
        return open_table(name, SourceOptions()).read_all().rows()

    return write_and_read


def mail(body, subject="Café", **how):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@example.org", subject
    message.set_content(body, **how)
    return message


def pdf(*pages):
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for lines in pages:
        drawn = "BT /F 12 Tf 14 TL 20 700 Td " + "".join(f"({line})' " for line in lines) + "ET"
        page = f"/Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents {len(objects) + 2} 0 R"
        objects += [f"<<{page}{font}>>", f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream"]
    body = "".join(f"{at} 0 obj\n{one}\nendobj\n" for at, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


@given(
    st.text("aé中 ", min_size=1, max_size=90).map(lambda text: " ".join(["x", *text.split()])),
    st.sampled_from(["base64", "quoted-printable", "8bit"]),
    st.sampled_from(["utf-8", "gb18030"]),
)
def test_mail_is_decoded(read, text, transfer, charset):
    message = mail(text, text, cte=transfer, charset=charset)
    assert read({"a/1.eml": message}) == [("a/1.eml", f"{text}\n{text}", "a")]


def test_mail_gives_one_of_its_alternatives_and_no_attachment(read):
    both, blank = mail("Plain"), mail(" ")
    for message in (both, blank):
        message.add_alternative("<p>Marked</p>", subtype="html")
    both.add_attachment("secret", filename="a.txt")
    both.add_attachment(b"\0", maintype="image", subtype="png", disposition="inline")
    both.add_attachment("After the picture", disposition="inline")
    page = "<html><head><style>p {}</style></head><body><p>One</p><p>two &amp; 3</p></body></html>"
    assert [
        row[1] for row in read({"1.eml": both, "2.eml": blank, "3.EML": mail(page, subtype="html")})
    ] == [
        "Café\nPlain\nAfter the picture",
        "Café\nMarked",
        "Café\nOne two & 3",
    ]


@pytest.mark.parametrize(
    "content",
    [
        "Subject: Café\n\nThe café is closed".encode(),
        "Subject: =?x?q?Caf=C3=A9?=\nContent-Type: text/plain; charset=no\n\n"
        "The café is closed".encode(),
        "\ufeffTo: <\r\nSubject: Café\r\nContent-Type: multipart/mixed\r\n\r\n"
        "The café is closed".encode(),
    ],
)
def test_mail_that_breaks_the_rules(read, content):
    assert read({"1.eml": content})[0][1] == "Café\nThe café is closed"


def test_mail_alone_or_under_another_name(read):
    message = mail("Hello", cte="base64")
    assert read({"ham/0001.bfc8d64d": message, "ham/2.txt": b"Subject: as typed\n\nHi"}) == [
        ("ham/0001.bfc8d64d", "Café\nHello", "ham"),
        ("ham/2.txt", "Subject: as typed\n\nHi", "ham"),
    ]
    assert read({"1.eml": message}, "pile/1.eml") == [("1.eml", "Café\nHello")]


def test_pdf_pages_are_one_text_with_split_words_joined(read):
    content = pdf(["The first para-", "graph ends", "here"], ["Page two"])
    assert read({"a/1.pdf": content}) == [
        ("a/1.pdf", "The first paragraph ends\nhere\nPage two", "a")
    ]


def test_scans_are_reported(read):
    with pytest.raises(TamisError, match=r"no text in 1 PDF file .* 1\.pdf.*OCR"):
        read({"1.pdf": pdf([])})
    read({"2.pdf": pdf(["Words"])})
    assert "no text in 1 PDF file" in open_table("pile", SourceOptions()).source.notes[0]


def test_word_documents_give_tables_and_tracked_insertions(read, folder):
    document = docx.Document()
    paragraph = document.add_paragraph("Dear")
    paragraph.paragraph_format.tab_stops.add_tab_stop(docx.shared.Cm(2))
    space = f'xmlns="{paragraph._p.nsmap["w"]}"'
    paragraph._p.append(etree.XML(f"<del {space}><r><delText> Madam</delText></r></del>"))
    paragraph._p.append(etree.XML(f"<ins {space}><r><t> Sir</t></r></ins>"))
    document.add_table(1, 1).cell(0, 0).text = "Fee\t€5"
    document.save(folder / "a.docx")
    files = {"a/1.docx": (folder / "a.docx").read_bytes(), "a/~$1.docx": b"\0 a lock"}
    assert read(files) == [("a/1.docx", "Dear Sir\nFee\t€5", "a")]
    (folder / "a.docx").rename("a.xlsx")
    with pytest.raises(TamisError, match=r"one Word document.*Give the folder"):
        read(name="a.xlsx")


@pytest.mark.parametrize("name", ["1.pdf", "1.docx"])
def test_a_damaged_document_is_named(read, folder, name):
    with zipfile.ZipFile(folder / "zip", "w") as archive:
        archive.writestr("a", "b")
    for content in (b"", b"%PDF-1.4\nPK", (folder / "zip").read_bytes()):
        with pytest.raises(TamisError, match=f"pile/{name} cannot be opened"):
            read({name: content})
