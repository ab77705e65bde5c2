"""Find WordNet, or download it, and open it with NLTK."""

import io
import logging
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from tamis.data.caches import cache_folder
from tamis.errors import TamisError
from tamis.native.checksums import file_checksum

_SYSTEM_FOLDERS = (
    "/usr/share/wordnet",
    "/usr/share/wordnet-3.0/dict",
    "~/nltk_data/corpora/wordnet",
)
_LEXICOGRAPHER_FILES = 45
_CHECKSUMS = "checksums"


def find_wordnet(folder: str | os.PathLike[str] | None) -> str:
    """The folder that is named, or WNSEARCHDIR, or the system's, or else a download of 11 MB."""
    if named := folder or os.environ.get("WNSEARCHDIR"):
        for place in (Path(named).expanduser(), Path(named).expanduser() / "dict"):
            if (place / "index.noun").is_file():
                return str(place.resolve())
        raise TamisError(f"{named} has no index.noun. Give the folder of WordNet's files.")
    for place in (Path(one).expanduser() for one in _SYSTEM_FOLDERS):
        if (place / "index.noun").is_file():
            return str(place)
    kept = cache_folder() / "corpora" / "wordnet"
    if not _is_whole(kept):
        _download(kept)
    return str(kept)


@cache
def open_wordnet(folder: str) -> Any:
    import nltk
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    class Reader(WordNetCorpusReader):  # type: ignore[misc]
        """It does without two files that Debian's copy lacks, and that synonyms do not need."""

        def open(self, file: str) -> Any:
            if file != "lexnames":
                return super().open(file)
            return io.StringIO("".join(f"{n} {n} 0\n" for n in range(_LEXICOGRAPHER_FILES)))

        def map_wn(self, version: str = "") -> None:
            return None

    # NLTK reads only from the folders on this list.
    nltk.data.path.append(folder)
    try:
        with warnings.catch_warnings(action="ignore"):
            return Reader(folder, None)
    except (OSError, ValueError, nltk.corpus.reader.wordnet.WordNetError):
        raise TamisError(f"WordNet's files in {folder} cannot be read. Copy them again.") from None


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUMS).read_bytes() == _checksums(folder)
    except OSError:
        return False


def _checksums(folder: Path) -> bytes:
    files = sorted(path for path in folder.iterdir() if path.name != _CHECKSUMS)
    return b"".join(file_checksum(path.read_bytes(), path) for path in files)


def _download(kept: Path) -> None:
    import shutil
    import tempfile
    import zipfile

    import nltk

    logging.getLogger("tamis").warning("Downloading WordNet. This happens once.")
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
        try:
            nltk.download(
                "wordnet", scratch, quiet=True, raise_on_error=True, print_error_to=io.StringIO()
            )
            with zipfile.ZipFile(Path(scratch, "corpora", "wordnet.zip")) as archive:
                archive.extractall(scratch)
            fresh = Path(scratch, "wordnet")
            (fresh / _CHECKSUMS).write_bytes(_checksums(fresh))
            shutil.rmtree(kept, ignore_errors=True)
            fresh.rename(kept)
        except (OSError, ValueError, zipfile.BadZipFile):
            raise TamisError(
                "WordNet could not be downloaded. Check the network, install it (Debian: "
                "wordnet-base), or name its folder with --wordnet."
            ) from None
