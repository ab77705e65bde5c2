"""fastText's supervised interface on a tamis model: `import tamis.fasttext as fasttext`."""

from tamis.fasttext import FastText
from tamis.fasttext.FastText import BOW, EOW, train_unsupervised
from tamis.fasttext.lines import EOS, tokenize
from tamis.fasttext.model import Model, load_model
from tamis.fasttext.supervised import train_supervised

__all__ = [
    "BOW",
    "EOS",
    "EOW",
    "FastText",
    "Model",
    "load_model",
    "tokenize",
    "train_supervised",
    "train_unsupervised",
]
