"""A model's files in the Hugging Face cache, which other libraries may have filled only in part."""

import functools
import hashlib
import logging
import re
from contextlib import suppress
from pathlib import Path


class Snapshot:
    """One commit of a hub repository: the given revision, else the cached one, else the latest.

    Its methods raise the errors of the hub's client, of its HTTP library and of the system.
    """

    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        self._has_warned = False
        config_path = self._look_in_cache("config.json", revision)
        if not isinstance(config_path, str):
            config_path = self._download("config.json", revision)
        self.folder = Path(config_path).parent
        self.revision = self.folder.name

    def has(self, file: str) -> bool:
        """Whether the repository has a file. The hub is asked only if the cache does not know."""
        cached = self._look_in_cache(file, self.revision)
        if cached is not None:
            return isinstance(cached, str)
        if file in self._repository_files:
            return True
        # Record the file's absence in the way that the cache's documentation describes.
        marker = self.folder.parent.parent / ".no_exist" / self.revision / file
        with suppress(OSError):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
        return False

    def fetch(self, file: str, sha256: str | None = None) -> Path:
        """Return a file's path. Download it if it is missing, damaged, or lacks the given hash."""
        path = self.folder / file
        if not path.is_file():
            self._download(file, self.revision)
            return path
        is_intact = _matches_blob_name(path) if sha256 is None else file_hash(path) == sha256
        if not is_intact:
            logging.getLogger("tamis").warning("%s is damaged.", path)
            self._download(file, self.revision, force=True)
        return path

    def repair(self) -> None:
        """Download again each cached file that is damaged."""
        for path in filter(Path.is_file, list(self.folder.rglob("*"))):
            self.fetch(path.relative_to(self.folder).as_posix())

    @functools.cached_property
    def _repository_files(self) -> set[str]:
        import huggingface_hub as hub

        # Older versions of huggingface_hub do not cache a repository's listing.
        if hasattr(hub, "get_cached_repo_tree"):
            with suppress(hub.errors.CachedRepoTreeNotFoundError):
                tree = hub.get_cached_repo_tree(self.name, revision=self.revision)
                return {entry.path for entry in tree}
        return set(hub.list_repo_files(self.name, revision=self.revision))

    def _look_in_cache(self, file: str, revision: str | None) -> object:
        """Return a path, a sentinel if the file is known to be absent, or None if it is unknown."""
        import huggingface_hub as hub

        return hub.try_to_load_from_cache(self.name, file, revision=revision)

    def _download(self, file: str, revision: str | None, *, force: bool = False) -> str:
        import huggingface_hub as hub

        if not self._has_warned:
            message = "Downloading the encoder %s. This happens once."
            logging.getLogger("tamis").warning(message, self.name)
        self._has_warned = True
        return hub.hf_hub_download(self.name, file, revision=revision, force_download=force)


def file_hash(path: Path) -> str:
    """Return a file's SHA-256. It is computed again only if the file has changed."""
    stat = path.stat()
    return _cached_hash(path, stat.st_size, stat.st_mtime_ns)


@functools.lru_cache(64)
def _cached_hash(path: Path, size: int, modified: int) -> str:
    """`size` and `modified` serve only as part of the cache key."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _matches_blob_name(path: Path) -> bool:
    """Check a cached file against the blob that it links to, which is named by its hash.

    The name is a SHA-256 or git's SHA-1. A file that is not such a link is assumed to be intact.
    """
    blob_name = path.readlink().name if path.is_symlink() else ""
    if re.fullmatch(r"[0-9a-f]{64}", blob_name):
        return file_hash(path) == blob_name
    if re.fullmatch(r"[0-9a-f]{40}", blob_name):
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() == blob_name
    return True
