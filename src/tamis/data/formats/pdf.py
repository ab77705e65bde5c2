"""Extract the text of a PDF document."""

import threading
from contextlib import closing

import pypdfium2

from tamis.data.source import Source
from tamis.errors import TamisError

# PDFium may be used by only one thread at a time.
_PDFIUM_LOCK = threading.Lock()
# PDFium writes one of the first two for the hyphen of a word that is split between lines.
_DROPPED_CHARACTERS = dict.fromkeys(map(ord, "\x02\ufffe\r\0"))


def extract_text(source: Source) -> str:
    """Return the text of all pages. It is empty for a scan without a text layer."""
    content = source.read_bytes()
    try:
        with _PDFIUM_LOCK, closing(pypdfium2.PdfDocument(content)) as document:
            return "\n".join(map(_page_text, document)).translate(_DROPPED_CHARACTERS).strip()
    except pypdfium2.PdfiumError:
        raise TamisError(
            f"{source.name} cannot be opened as a PDF document. If it is damaged or has a "
            "password, save a plain copy or move it out of the folder."
        ) from None


def _page_text(page: pypdfium2.PdfPage) -> str:
    with closing(page):
        return str(page.get_textpage().get_text_range())
