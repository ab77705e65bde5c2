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
_N_LEXICOGRAPHER_FILES = 45
_CHECKSUMS_FILE = "checksums"


def find_wordnet(folder: str | os.PathLike[str] | None) -> str:
    """Return WordNet's folder: the one given, WNSEARCHDIR, the system's, or an 11 MB download."""
    if requested := folder or os.environ.get("WNSEARCHDIR"):
        root = Path(requested).expanduser()
        for candidate in (root, root / "dict"):
            if (candidate / "index.noun").is_file():
                return str(candidate.resolve())
        raise TamisError(f"{requested} has no index.noun. Give the folder of WordNet's files.")
    for system_folder in _SYSTEM_FOLDERS:
        candidate = Path(system_folder).expanduser()
        if (candidate / "index.noun").is_file():
            return str(candidate)
    cached = cache_folder() / "corpora" / "wordnet"
    if not _is_intact(cached):
        _download(cached)
    return str(cached)


@cache
def open_wordnet(folder: str) -> Any:
    """Return an NLTK reader for the WordNet in `folder`."""
    import nltk
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    class Reader(WordNetCorpusReader):  # type: ignore[misc]
        """Works without two files that Debian's copy lacks, and that synonyms do not need."""

        def open(self, file: str) -> Any:
            if file != "lexnames":
                return super().open(file)
            return io.StringIO("".join(f"{n} {n} 0\n" for n in range(_N_LEXICOGRAPHER_FILES)))

        def map_wn(self, version: str = "") -> None:
            return None

    # NLTK reads only from the folders on this list.
    nltk.data.path.append(folder)
    try:
        with warnings.catch_warnings(action="ignore"):
            return Reader(folder, None)
    except (OSError, ValueError, nltk.corpus.reader.wordnet.WordNetError):
        raise TamisError(f"WordNet's files in {folder} cannot be read. Copy them again.") from None


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUMS_FILE).read_bytes() == _compute_checksums(folder)
    except OSError:
        return False


def _compute_checksums(folder: Path) -> bytes:
    files = sorted(path for path in folder.iterdir() if path.name != _CHECKSUMS_FILE)
    return b"".join(file_checksum(path.read_bytes(), path) for path in files)


def _download(destination: Path) -> None:
    """Download into a temporary folder, and move it into place only when it is complete."""
    import shutil
    import tempfile
    import zipfile

    import nltk

    logging.getLogger("tamis").warning("Downloading WordNet. This happens once.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        try:
            nltk.download(
                "wordnet", scratch, quiet=True, raise_on_error=True, print_error_to=io.StringIO()
            )
            with zipfile.ZipFile(Path(scratch, "corpora", "wordnet.zip")) as archive:
                archive.extractall(scratch)
            extracted = Path(scratch, "wordnet")
            (extracted / _CHECKSUMS_FILE).write_bytes(_compute_checksums(extracted))
            shutil.rmtree(destination, ignore_errors=True)
            extracted.rename(destination)
        except (OSError, ValueError, zipfile.BadZipFile):
            raise TamisError(
                "WordNet could not be downloaded. Check the network, install it (Debian: "
                "wordnet-base), or name its folder with --wordnet."
            ) from None
