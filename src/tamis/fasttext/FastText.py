"""The names that scripts import from `fasttext.FastText`."""

from typing import NoReturn

from tamis.errors import TamisError
from tamis.fasttext.lines import EOS, tokenize
from tamis.fasttext.model import Model, load_model
from tamis.fasttext.supervised import train_supervised

__all__ = ["BOW", "EOS", "EOW", "load_model", "tokenize", "train_supervised", "train_unsupervised"]

BOW = "<"
"""fastText's mark for the beginning of a word."""
EOW = ">"
"""fastText's mark for the end of a word."""
_FastText = Model


def train_unsupervised(*args: object, **kwargs: object) -> NoReturn:
    """Raise `TamisError`, whatever the arguments: tamis does not train word vectors."""
    raise TamisError("tamis has no word vectors. For vectors of texts, use tamis.embed.")
