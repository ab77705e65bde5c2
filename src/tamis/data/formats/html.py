"""Extract the text of a saved web page."""

from pathlib import Path
from typing import cast

from tamis.data.html_text import extract_article
from tamis.data.source import Source


def extract_text(source: Source) -> str:
    """Return the title and the article of a web page."""
    return extract_article(cast(Path, source.path).read_bytes()).full_text
