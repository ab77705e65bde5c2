"""Extract the text of a Word document."""

import io
import zipfile
import zlib

import docx
from docx.opc.exceptions import OpcError
from docx.oxml.ns import qn
from lxml import etree

from tamis.data.limits import check_zip_size
from tamis.data.source import Source
from tamis.errors import TamisError

_TEXT_TAG = qn("w:t")
_TEXT_BY_TAG = {
    qn("w:p"): "\n",
    qn("w:br"): "\n",
    qn("w:cr"): "\n",
    qn("w:tab"): "\t",
    qn("w:noBreakHyphen"): "-",
}
# Tab stops, text that was moved away, and the second copy of a text box, for older programs.
_HIDDEN_TAGS = (
    qn("w:pPr"),
    qn("w:moveFrom"),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_CONTENT_ERRORS = (OpcError, etree.LxmlError, KeyError, ValueError, AttributeError, TypeError)


def extract_text(source: Source) -> str:
    """Return the document's body, with its tables and text boxes, and tracked changes accepted."""
    content = source.read_bytes()
    check_zip_size(content, source.name)
    try:
        body = docx.Document(io.BytesIO(content)).element.body
        etree.strip_elements(body, *_HIDDEN_TAGS)
    except _ZIP_ERRORS + _CONTENT_ERRORS:
        raise TamisError(
            f"{source.name} cannot be opened as a Word document. If it is damaged or has a "
            "password, save a plain copy or move it out of the folder."
        ) from None
    # python-docx's own paragraphs leave out tables, text boxes and tracked insertions.
    elements = body.iter(_TEXT_TAG, *_TEXT_BY_TAG)
    parts = (_TEXT_BY_TAG.get(element.tag) or element.text or "" for element in elements)
    return "".join(parts).strip()
