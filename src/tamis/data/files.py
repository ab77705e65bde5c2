"""Write files whole or not at all, and never over an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, TypeAlias

from tamis.errors import TamisError

AnyPath: TypeAlias = str | PathLike[str]


def check_output(output: AnyPath, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is an input."""
    path = Path(output).expanduser()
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


@contextmanager
def replacing(output: AnyPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `output` only if the block ends without an error."""
    check_output(output)
    path = Path(output).expanduser().resolve()
    draft = path.with_name(f".tamis-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
