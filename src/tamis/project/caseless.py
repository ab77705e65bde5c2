"""Matching text whatever its letter case, and however Unicode encodes its letters."""

import unicodedata
from functools import cache

import polars as pl

# Later code points have no letter case, and their variants are rare ideographs.
_MAX_FOLDED_CODE_POINT = 0x1FFFF
# Combining marks and the parts of Korean syllables join the character before them.
_JOINING_CHARACTERS = r"\p{M}\x{1100}-\x{11ff}"


def fold_text(text: str) -> str:
    """Return a form that is the same for `Weiß` and `WEISS`, and for both encodings of `ü`.

    Accents still count. Turkish pairs its dotted and dotless i differently, so all become `i`.
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return unicodedata.normalize("NFKC", folded.replace("i\u0307", "i").replace("\u0131", "i"))


def fold_irregular(texts: pl.Series) -> pl.Series:
    """Apply `fold_text` to the few texts for which lower case, or `(?i)`, would not do as well."""
    if texts.str.len_bytes().equals(texts.str.len_chars()):
        return texts
    rows = texts.str.contains(_irregular_pattern()).arg_true()
    if rows.is_empty():
        return texts
    return texts.clone().scatter(rows, list(map(fold_text, texts.gather(rows).to_list())))


def fold_texts(texts: pl.Series) -> pl.Series:
    """Apply `fold_text` to each text."""
    # Lower case gives the last sigma of a word a form of its own.
    return fold_irregular(texts).str.to_lowercase().str.replace_all("ς", "\u03c3", literal=True)


def replace_caseless(text: str, part: str, replacement: str) -> str:
    """Replace each stretch of `text` that has the same `fold_text` as `part`."""
    wanted = fold_text(part)
    if not wanted or wanted not in fold_text(text):
        return text
    end = next(end for end in range(len(text) + 1) if wanted in fold_text(text[:end]))
    start = next(start for start in range(end, -1, -1) if wanted in fold_text(text[start:end]))
    return text[:start] + replacement + replace_caseless(text[end:], part, replacement)


@cache
def _irregular_pattern() -> str:
    characters = filter(str.isprintable, map(chr, range(_MAX_FOLDED_CODE_POINT + 1)))
    irregular = (
        character
        for character in characters
        if unicodedata.decomposition(character) or character.upper() != character.lower()
        if character == "İ" or fold_text(character) != character.lower()
    )
    spaces = r"[\p{Zs}--\x20]"
    return f"[{_JOINING_CHARACTERS}{spaces}{''.join(irregular)}]"
