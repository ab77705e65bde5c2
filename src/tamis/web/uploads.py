"""Uploaded files, each of which lies in a folder of its own in the app's scratch folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tamis.errors import TamisError


def hide_folder(message: str, path: Path) -> str:
    """Name an upload as the user knows it, without the server's temporary folder."""
    return message.replace(str(path), path.name)


@contextmanager
def naming_upload(path: Path) -> Iterator[None]:
    """Apply `hide_folder` to the block's errors."""
    try:
        yield
    except TamisError as error:
        error.args = (hide_folder(str(error), path),)
        raise


def delete_upload(path: Path) -> None:
    """Delete an upload that has been used."""
    shutil.rmtree(path.parent, ignore_errors=True)


def delete_all_uploads(scratch: Path) -> None:
    """Delete every upload, including those that nobody went on to import."""
    for folder in scratch.iterdir():
        if folder.is_dir():
            shutil.rmtree(folder, ignore_errors=True)
