"""Write files whole or not at all, and never over an input or a project."""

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

from tamis.data.sqlite_files import database_beside, is_database
from tamis.errors import TamisError

AnyPath: TypeAlias = str | PathLike[str]


def missing_file_error(name: object) -> TamisError:
    return TamisError(f"There is no file {name}. Check the name and the folder.")


def check_output(output: AnyPath, inputs: Iterable[object] = (), *, database: bool = False) -> None:
    """Refuse, before any work is done, an output that cannot be written or would destroy data.

    Only a `database` may have the name of another, and its writer must then compare the two.
    """
    path = Path(output).expanduser()
    if Path(os.path.realpath(path)).is_symlink():
        raise TamisError(f"{output} is a link that leads back to itself. Choose another name.")
    if path.exists() and not path.is_file():
        raise TamisError(f"{output} is a folder or a device. Name a file to write.")
    if not path.resolve().parent.is_dir():
        raise TamisError(f"The folder of {output} does not exist. Create it, or write elsewhere.")
    if not os.access(path.resolve().parent, os.W_OK) or (
        path.exists() and not os.access(path, os.W_OK)
    ):
        raise TamisError(f"There is no permission to write {output}. Write elsewhere.")
    for source in inputs:
        if not isinstance(source, str | PathLike):
            continue
        read = Path("/dev/stdin" if source == "-" else source).expanduser()
        if (
            path.exists()
            and read.exists()
            and (path.samefile(read) or read.resolve() in path.resolve().parents)
        ):
            raise TamisError(f"{output} is also an input, and would be lost. Choose another name.")
    if not database and is_database(path):
        raise TamisError(
            f"{output} is a project or another database, and would be lost. Choose another name."
        )
    if main := database_beside(path):
        raise TamisError(
            f"{output} is a name that the database {main.name} needs for itself. Choose another."
        )


@contextmanager
def atomic_write(
    output: AnyPath, *, new: bool = False, last_check: Callable[[], None] | None = None
) -> Iterator[BinaryIO]:
    """A file that takes the place of `output` only if the block ends without an error.

    If it is to be `new`, a file that has the name by then stays, and raises `FileExistsError`.
    A database is replaced only if there is a `last_check`, and that raises nothing.
    """
    database = new or last_check is not None
    check_output(output, database=database)
    path = Path(output).expanduser().resolve()
    draft = path.with_name(f".tamis-{os.urandom(6).hex()}.part")
    try:
        unnamed = _unnamed_in(path.parent)
        with draft.open("xb") if unnamed is None else os.fdopen(unnamed, "wb") as file:
            if path.exists():
                os.chmod(draft if unnamed is None else unnamed, stat.S_IMODE(path.stat().st_mode))  # noqa: PTH101
            yield file
            file.flush()
            _sync(file.fileno())
            # A project may have taken the name while the file was being written.
            check_output(output, database=database)
            if last_check is not None:
                last_check()
            if unnamed is not None:
                # Giving a folder's descriptor makes Python call linkat, which can follow this link.
                os.link(f"/proc/self/fd/{unnamed}", draft, src_dir_fd=unnamed, follow_symlinks=True)
        if new:
            _name_new(draft, path)
        else:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if database:
        _sync_folder(path.parent)


def uncompressed_name(path: AnyPath) -> str:
    """In lower case, and without the ending of gzip or Zstandard."""
    return re.sub(r"\.(?:gz|zstd?)$", "", Path(path).name.lower())


def import_zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _unnamed_in(folder: Path) -> int | None:
    """A file that gets its name only when it is whole, so that even a kill leaves nothing."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _name_new(draft: Path, path: Path) -> None:
    """A link claims the name and fills it in one step, so nobody can open an empty file."""
    try:
        os.link(draft, path)
    except OSError:
        # This raises again if the name is taken. Otherwise the file system has no links, as FAT.
        path.touch(exist_ok=False)
        draft.replace(path)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    # On macOS, fsync leaves the data in the drive's cache. Only local drives there have this call.
    with suppress(ImportError, AttributeError, OSError):
        fcntl = import_module("fcntl")
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(folder: Path) -> None:
    """Make a new name outlast a power cut. Windows cannot open a folder, and needs no such step."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
