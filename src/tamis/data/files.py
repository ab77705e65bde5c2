"""Write files atomically, and never over an input or a project."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from tamis.data.sqlite_files import find_sidecar_owner, is_database
from tamis.errors import TamisError

AnyPath: TypeAlias = str | PathLike[str]


def missing_file_error(name: object) -> TamisError:
    """Return the error for an input file that does not exist."""
    return TamisError(f"There is no file {name}. Check the name and the folder.")


def check_output(output: AnyPath, inputs: Iterable[object] = (), *, database: bool = False) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy data.

    An existing database is refused too, unless the output is itself a `database`. In that case
    the caller must check that it is safe to replace.
    """
    path = Path(output).expanduser()
    if Path(os.path.realpath(path)).is_symlink():
        raise TamisError(f"{output} is a link that leads back to itself. Choose another name.")
    if path.exists() and not path.is_file():
        raise TamisError(f"{output} is a folder or a device. Name a file to write.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise TamisError(f"The folder of {output} does not exist. Create it, or write elsewhere.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise TamisError(f"There is no permission to write {output}. Write elsewhere.")
    if any(_overwrites_input(path, source) for source in inputs):
        raise TamisError(f"{output} is also an input, and would be lost. Choose another name.")
    if not database and is_database(path):
        raise TamisError(
            f"{output} is a project or another database, and would be lost. Choose another name."
        )
    if owner := find_sidecar_owner(path):
        raise TamisError(
            f"{output} is a name that the database {owner.name} needs for itself. Choose another."
        )


@contextmanager
def atomic_write(
    output: AnyPath, *, new: bool = False, last_check: Callable[[], None] | None = None
) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `output` only if the block ends without an error.

    With `new`, nothing is replaced: if the name is taken by then, `FileExistsError` is raised.
    `last_check` is called just before the replacement, and can raise to prevent it. An existing
    database is replaced only if there is a `last_check`.
    """
    database = new or last_check is not None
    check_output(output, database=database)
    path = Path(output).expanduser().resolve()
    temporary = path.with_name(f".tamis-{os.urandom(6).hex()}.part")
    try:
        descriptor = _open_anonymous_file(path.parent)
        with temporary.open("xb") if descriptor is None else os.fdopen(descriptor, "wb") as file:
            if path.exists():
                permissions = stat.S_IMODE(path.stat().st_mode)
                os.chmod(temporary if descriptor is None else descriptor, permissions)  # noqa: PTH101
            yield file
            file.flush()
            _sync_file(file.fileno())
            # A project may have taken the name while the file was being written.
            check_output(output, database=database)
            if last_check is not None:
                last_check()
            if descriptor is not None:
                _name_anonymous_file(descriptor, temporary)
        if new:
            _move_without_replacing(temporary, path)
        else:
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    if database:
        _sync_folder(path.parent)


def uncompressed_name(path: AnyPath) -> str:
    """Return a file's name in lower case, without the suffix of gzip or Zstandard."""
    return re.sub(r"\.(?:gz|zstd?)$", "", Path(path).name.lower())


def import_zstd() -> Any:
    """Import the Zstandard module: the standard library's from Python 3.14, or its backport."""
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _overwrites_input(path: Path, source: object) -> bool:
    """Return whether `path` is the input `source`, or an existing file inside that folder."""
    if not isinstance(source, str | PathLike):
        return False
    input_path = Path("/dev/stdin" if source == "-" else source).expanduser()
    if not (path.exists() and input_path.exists()):
        return False
    return path.samefile(input_path) or input_path.resolve() in path.resolve().parents


def _open_anonymous_file(folder: Path) -> int | None:
    """Open a file that has no name yet, so that even a killed process leaves nothing behind.

    Returns its descriptor, or None where the system lacks `O_TMPFILE`.
    """
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _name_anonymous_file(descriptor: int, path: Path) -> None:
    # Passing any `src_dir_fd` makes Python call linkat, which can follow the link in /proc.
    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor, follow_symlinks=True)


def _move_without_replacing(temporary: Path, path: Path) -> None:
    """Give the file its final name, or raise `FileExistsError` if that is taken."""
    try:
        # A hard link claims the name and fills it in one step, so nobody can open an empty file.
        os.link(temporary, path)
    except OSError:
        # This raises again if the name is taken. Otherwise the file system has no links, like FAT.
        path.touch(exist_ok=False)
        temporary.replace(path)


def _sync_file(descriptor: int) -> None:
    os.fsync(descriptor)
    # On macOS, fsync leaves the data in the drive's cache. Only local drives there have this call.
    with suppress(ImportError, AttributeError, OSError):
        fcntl = import_module("fcntl")
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    """Make a new name survive a power cut. Windows cannot open a folder, and needs no such step."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync_file(descriptor)
        finally:
            os.close(descriptor)
