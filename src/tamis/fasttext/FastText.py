"""The names that scripts import from `fasttext.FastText`."""

from typing import NoReturn

from tamis.errors import TamisError
from tamis.fasttext.lines import EOS, tokenize
from tamis.fasttext.model import Model, load_model
from tamis.fasttext.supervised import train_supervised

__all__ = ["BOW", "EOS", "EOW", "load_model", "tokenize", "train_supervised", "train_unsupervised"]

BOW, EOW = "<", ">"
_FastText = Model


def train_unsupervised(*arguments: object, **options: object) -> NoReturn:
    raise TamisError("tamis has no word vectors. For vectors of texts, use tamis.embed.")
