"""A model's files in the Hugging Face cache, which other libraries fill too, and often in part."""

import functools
import hashlib
import logging
import re
from contextlib import suppress
from pathlib import Path


class Snapshot:
    """One commit of a repository: the given one, or else the cached one, or else the latest.

    Its methods raise the errors of the hub's client, of its HTTP library and of the system.
    """

    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self._has_warned = name, False
        config = self._cached("config.json", revision)
        if not isinstance(config, str):
            config = self._downloaded("config.json", revision)
        self.folder = Path(config).parent
        self.revision = self.folder.name

    def has(self, file: str) -> bool:
        """Whether the repository has it. The hub is asked only if the cache does not say."""
        if (known := self._cached(file, self.revision)) is not None:
            return isinstance(known, str)
        if file in self._listing:
            return True
        # The cache's own way to record that, as its documentation describes.
        mark = self.folder.parent.parent / ".no_exist" / self.revision / file
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        return False

    def fetch(self, file: str, sha256: str | None = None) -> Path:
        """A file that is damaged, or lacks the hash that is given, is downloaded again."""
        path = self.folder / file
        if not path.is_file():
            self._downloaded(file, self.revision)
        elif not (_fits_its_name(path) if sha256 is None else file_hash(path) == sha256):
            logging.getLogger("tamis").warning("%s is damaged.", path)
            self._downloaded(file, self.revision, again=True)
        return path

    def repair(self) -> None:
        """Download again whichever of its files on this machine are damaged."""
        for path in filter(Path.is_file, list(self.folder.rglob("*"))):
            self.fetch(path.relative_to(self.folder).as_posix())

    @functools.cached_property
    def _listing(self) -> set[str]:
        import huggingface_hub as hub

        with suppress(hub.errors.CachedRepoTreeNotFoundError):
            return {one.path for one in hub.get_cached_repo_tree(self.name, revision=self.revision)}
        return set(hub.list_repo_files(self.name, revision=self.revision))

    def _cached(self, file: str, revision: str | None) -> object:
        """A path, or None if the cache does not know of the file, or a mark that there is none."""
        import huggingface_hub as hub

        return hub.try_to_load_from_cache(self.name, file, revision=revision)

    def _downloaded(self, file: str, revision: str | None, *, again: bool = False) -> str:
        import huggingface_hub as hub

        if not self._has_warned:
            message = "Downloading the encoder %s. This happens once."
            logging.getLogger("tamis").warning(message, self.name)
        self._has_warned = True
        return hub.hf_hub_download(self.name, file, revision=revision, force_download=again)


def file_hash(path: Path) -> str:
    """Its SHA-256."""
    stat = path.stat()
    return _hash(path, stat.st_size, stat.st_mtime_ns)


@functools.lru_cache(64)
def _hash(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fits_its_name(path: Path) -> bool:
    """The cache links each file to a blob that is named by its SHA-256, or by its hash in git."""
    blob = path.readlink().name if path.is_symlink() else ""
    if re.fullmatch(r"[0-9a-f]{64}", blob):
        return file_hash(path) == blob
    if re.fullmatch(r"[0-9a-f]{40}", blob):
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() == blob
    return True
