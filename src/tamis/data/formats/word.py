"""The text of a Word document: its body, with tables and text boxes, as changes left it."""

import io
import zipfile
import zlib

import docx
from docx.opc.exceptions import OpcError
from docx.oxml.ns import qn
from lxml import etree

from tamis.data.limits import LARGEST_DOCUMENT, check_compression_ratio
from tamis.data.source import Source
from tamis.errors import TamisError

_TEXT = qn("w:t")
_MARKS = {
    qn("w:p"): "\n",
    qn("w:br"): "\n",
    qn("w:cr"): "\n",
    qn("w:tab"): "\t",
    qn("w:noBreakHyphen"): "-",
}
# Tab stops, text that was moved away, and the second copy of a text box, for older programs.
_UNSEEN = (
    qn("w:pPr"),
    qn("w:moveFrom"),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_DAMAGED = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError),
    *(OpcError, etree.LxmlError, KeyError, ValueError, AttributeError, TypeError),
)


def word_text(source: Source) -> str:
    with source.open(LARGEST_DOCUMENT) as file:
        content = io.BytesIO(source.whole(file))
    try:
        size = sum(entry.file_size for entry in zipfile.ZipFile(content).infolist())
        check_compression_ratio(content.getbuffer().nbytes, size, source.name)
        body = docx.Document(content).element.body
        etree.strip_elements(body, *_UNSEEN)
    except TamisError:
        raise
    except _DAMAGED:
        raise TamisError(
            f"{source.name} cannot be opened as a Word document. If it is damaged or has a "
            "password, save a plain copy or move it out of the folder."
        ) from None
    # The library's own paragraphs leave out tables, text boxes and tracked insertions.
    parts = (_MARKS.get(one.tag) or one.text or "" for one in body.iter(_TEXT, *_MARKS))
    return "".join(parts).strip()
