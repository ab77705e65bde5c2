"""Cut long texts into passages that each hold about one thought."""

import re

_SHORTEST, _LONGEST = 400, 800
_BREAKS = r"\n\s*\n", r"[.!?;][\"”’')]?\s+|[。！？]", r"\s+"


def split_passages(text: str) -> list[str]:
    """Each ends with a paragraph if it can, else with a sentence, else with a word."""
    found, start = [], 0
    while len(text) - start > _LONGEST:
        # The last two share what is left, so that neither is a scrap.
        low = start + _SHORTEST
        high = min(start + _LONGEST, len(text) - _SHORTEST // 2)
        ends = ([one.end() for one in re.finditer(mark, text[low:high])] for mark in _BREAKS)
        stop = low + next(filter(None, ends), [high - low])[-1]
        found.append(text[start:stop])
        start = stop
    return [" ".join(one.split()) for one in [*found, text[start:]] if one.strip()]
