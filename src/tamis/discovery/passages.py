"""Split long texts into passages of about a paragraph, for retrieval."""

import re

_MIN_CHARACTERS = 400
_MAX_CHARACTERS = 800
# In order of preference: the end of a paragraph, of a sentence, and of a word.
_BREAKS = r"\n\s*\n", r"[.!?;][\"”’')]?\s+|[。！？]", r"\s+"


def split_passages(text: str) -> list[str]:
    """Split a text at its most natural breaks, and collapse the white space in each passage."""
    passages = []
    start = 0
    while len(text) - start > _MAX_CHARACTERS:
        earliest = start + _MIN_CHARACTERS
        # Leave enough for the last passage, so that it is not a fragment.
        latest = min(start + _MAX_CHARACTERS, len(text) - _MIN_CHARACTERS // 2)
        stop = earliest + _find_last_break(text[earliest:latest])
        passages.append(text[start:stop])
        start = stop
    passages.append(text[start:])
    return [" ".join(passage.split()) for passage in passages if passage.strip()]


def _find_last_break(text: str) -> int:
    """Return the end of the last break of the best kind, or the text's length if it has none."""
    for pattern in _BREAKS:
        if matches := list(re.finditer(pattern, text)):
            return matches[-1].end()
    return len(text)
