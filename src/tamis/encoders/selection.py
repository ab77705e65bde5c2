"""Choose an English or a multilingual encoder for a set of texts, when the user names none."""

from collections.abc import Iterable
from os import PathLike

from tamis.data.languages import detect_other_languages
from tamis.encoders.files import MULTILINGUAL_ENCODER, EncoderFiles, find_files
from tamis.errors import TamisError

_DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
# The threshold is low, because the multilingual encoder loses a few points of accuracy on English,
# while the English one loses tens of points on other languages.
_MIN_OTHER_LANGUAGE_SHARE = 0.1
_REASON = "a tenth or more of the texts are not in English"


def needs_multilingual(texts: Iterable[str]) -> bool:
    """Whether enough of the texts are in other languages to need the multilingual encoder."""
    return bool(detect_other_languages(texts, _MIN_OTHER_LANGUAGE_SHARE))


def select_encoder(
    name: str | PathLike[str] | None, *text_sets: Iterable[str], to_tune: bool = False
) -> tuple[EncoderFiles, list[str]]:
    """Find the named encoder, or else one that suits every set of texts. Also return notes."""
    if name is not None or not any(map(needs_multilingual, text_sets)):
        return find_files(name, to_tune=to_tune), []
    return _find_multilingual(MULTILINGUAL_ENCODER, "encoder", "minilm")


def select_reranker(name: str | None, *text_sets: Iterable[str]) -> tuple[EncoderFiles, list[str]]:
    """Like `select_encoder`, for a cross-encoder."""
    if name or not any(map(needs_multilingual, text_sets)):
        return find_files(name or _DEFAULT_RERANKER, pools=False), []
    return _find_multilingual(_MULTILINGUAL_RERANKER, "reranker", _DEFAULT_RERANKER)


def _find_multilingual(name: str, option: str, english_name: str) -> tuple[EncoderFiles, list[str]]:
    try:
        files = find_files(name, pools=option == "encoder")
    except TamisError as error:
        raise TamisError(f"{error} It is needed because {_REASON}.") from None
    note = (
        f"Used the multilingual {option}, since {_REASON}. "
        f"For the English one, give --{option} {english_name}."
    )
    return files, [note]
