"""Which encoder reads a set of texts when the user names none."""

from collections.abc import Iterable
from os import PathLike

from tamis.data.languages import detect_other_languages
from tamis.encoders.files import MULTILINGUAL_ENCODER, EncoderFiles, find_files
from tamis.errors import TamisError

_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
# The multilingual encoder loses a few points on English, and the English one loses tens of points
# on other languages.
_LEAST_SHARE = 0.1
_CAUSE = "a tenth or more of the texts are not in English"


def needs_multilingual(texts: Iterable[str]) -> bool:
    return bool(detect_other_languages(texts, _LEAST_SHARE))


def select_encoder(
    name: str | PathLike[str] | None, *tables: Iterable[str], to_tune: bool = False
) -> tuple[EncoderFiles, list[str]]:
    """The encoder that was named, or else one that knows the language of each table, with notes."""
    if name is not None or not any(map(needs_multilingual, tables)):
        return find_files(name, to_tune=to_tune), []
    return _multilingual(MULTILINGUAL_ENCODER, "encoder", "minilm")


def select_reranker(name: str | None, *tables: Iterable[str]) -> tuple[EncoderFiles, list[str]]:
    """As `select_encoder`, for a cross-encoder."""
    if name or not any(map(needs_multilingual, tables)):
        return find_files(name or _RERANKER, pools=False), []
    return _multilingual(_MULTILINGUAL_RERANKER, "reranker", _RERANKER)


def _multilingual(name: str, option: str, english: str) -> tuple[EncoderFiles, list[str]]:
    try:
        files = find_files(name, pools=option == "encoder")
    except TamisError as error:
        raise TamisError(f"{error} It is needed because {_CAUSE}.") from None
    other = f"For the English one, give --{option} {english}."
    return files, [f"Used the multilingual {option}, since {_CAUSE}. {other}"]
