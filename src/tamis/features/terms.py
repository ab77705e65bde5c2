"""The terms that each kind of field finds in a column."""

from tamis.features import strings
from tamis.features.documents import Texts
from tamis.features.edges import edges_of
from tamis.features.ngrams import Ngrams, count_ngrams
from tamis.features.settings import FeatureSettings, FieldKind
from tamis.features.tokens import split_characters, tokenise


def extract_terms(texts: Texts, kind: FieldKind, settings: FeatureSettings) -> Ngrams:
    if kind not in ("text", "edges"):
        from tamis.features import categorical

        return count_ngrams(categorical.tokens_of(texts, kind, settings), 1, 1)
    tokens = tokenise(strings.pack_documents(texts), settings.keep_case)
    if kind == "edges":
        return count_ngrams(edges_of(tokens), 1, 1)
    if settings.stop_words or settings.stem:
        from tamis.features import stemmer

        tokens = stemmer.filter_and_stem(tokens, settings)
    return count_ngrams(tokens, 1, settings.ngrams)


def extract_char_ngrams(words: strings.Strings, settings: FeatureSettings) -> Ngrams:
    """The character n-grams of each word, one row a word."""
    assert settings.char_ngrams is not None
    return count_ngrams(split_characters(words), *settings.char_ngrams)
