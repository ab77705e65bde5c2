"""Splitting titles into words, so that a rule can match whole words and phrases."""

import polars as pl

# These scripts put no spaces between words, or in Korean none before a particle. Each of their
# characters is therefore a token, and a phrase in them matches anywhere.
_UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
_UNSPACED = "".join(rf"\p{{scx={script}}}" for script in _UNSPACED_SCRIPTS)
_WORD = rf"[\p{{L}}\p{{N}}\p{{M}}--[{_UNSPACED}]]+"
# "C++" and "F#" are other words than "C" and "F".
_LANGUAGE_NAME = r"[a-z](?:\+\+|#)"
# A dash only separates, so "open source" also matches "open-source".
_SYMBOL = r"[^\s\p{Pd}]"
_TOKEN = f"{_LANGUAGE_NAME}|{_WORD}|{_SYMBOL}"


def spaced_tokens(text: pl.Expr) -> pl.Expr:
    """Return a text's tokens in lower case, with a space before and after each.

    One such text contains another exactly if it has all of that one's tokens in a row.
    """
    # NFKC would join the letters of a trade mark sign to the word before it.
    text = text.str.replace_many(["™", "\N{RIGHT SINGLE QUOTATION MARK}"], [" ™", "'"])
    tokens = text.str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN)
    return " " + tokens.list.join(" ") + " "
