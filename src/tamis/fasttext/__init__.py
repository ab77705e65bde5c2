"""fastText's supervised interface on a tamis model: `import tamis.fasttext as fasttext`."""

from typing import NoReturn

from tamis.errors import TamisError
from tamis.fasttext.model import Model, load_model
from tamis.fasttext.training import train_supervised

__all__ = ["Model", "load_model", "train_supervised", "train_unsupervised"]


def train_unsupervised(*arguments: object, **options: object) -> NoReturn:
    raise TamisError("tamis has no word vectors. For vectors of texts, use tamis.embed.")
