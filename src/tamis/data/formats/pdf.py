"""The text of a PDF document."""

import threading
from contextlib import closing

import pypdfium2

from tamis.data.limits import LARGEST_DOCUMENT
from tamis.data.source import Source
from tamis.errors import TamisError

# PDFium may be used by only one thread at a time.
_LOCK = threading.Lock()
# It marks the hyphen of a word that is split between lines with one of the first two.
_DROPPED = dict.fromkeys(map(ord, "\x02\ufffe\r\0"))


def pdf_text(source: Source) -> str:
    with source.open(LARGEST_DOCUMENT) as file:
        content = source.whole(file)
    try:
        with _LOCK, closing(pypdfium2.PdfDocument(content)) as document:
            return "\n".join(map(_page_text, document)).translate(_DROPPED).strip()
    except pypdfium2.PdfiumError:
        raise TamisError(
            f"{source.name} cannot be opened as a PDF document. If it is damaged or has a "
            "password, save a plain copy or move it out of the folder."
        ) from None


def _page_text(page: pypdfium2.PdfPage) -> str:
    with closing(page):
        return str(page.get_textpage().get_text_range())
