"""Detect the encoding of a text file."""

import codecs

from tamis.errors import EncodingError, TamisError

SAMPLE_BYTES = 65_536
"""How much of a file is used to detect its encoding."""

_CANDIDATE_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1251",
    "gb18030",
    "cp932",
    "cp949",
    "cp1250",
    "iso8859-2",
    "cp1254",
    "mac-roman",
)
# chardet's confidence was 0.009 or more for every sample that it detected correctly. It was below
# this threshold for about half of the samples that mix encodings or have one that is not listed.
_MIN_CONFIDENCE = 0.005


def detect_encoding(sample: bytes, file_name: str) -> str:
    """Return the encoding of a sample of a file, or raise if no candidate is plausible."""
    # Skip chardet for ASCII, because it takes a terminal's colour codes as a sign of Windows-1252.
    # UTF-16 can consist of ASCII bytes too, but includes NULs.
    if sample.isascii() and b"\0" not in sample:
        return "utf-8"
    import chardet

    detection = chardet.detect(
        sample, include_encodings=_CANDIDATE_ENCODINGS, max_bytes=SAMPLE_BYTES + 512
    )
    # chardet returns None for text with many control characters, such as a coloured log.
    if detection["encoding"] in (None, "ascii"):
        return "utf-8"
    if detection["confidence"] < _MIN_CONFIDENCE:
        raise EncodingError(
            f"{file_name} is in an unknown encoding, or mixes several.",
            "Name it with --encoding, such as cp1252. With --encoding utf-8, tamis names the "
            "first line that is not UTF-8.",
        )
    return str(detection["encoding"])


def resolve_codec(encoding: str) -> str:
    """Return Python's name for an encoding. For UTF-8, that which skips a byte order mark."""
    try:
        # Unlike `codecs.lookup`, this also refuses codecs that are not for text, such as base64.
        "".encode(encoding)
    except LookupError:
        raise TamisError(
            f'There is no encoding "{encoding}". Try utf-8, utf-16 or cp1252.'
        ) from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name
