"""The state of fine-tuning runs on disk, so that an interrupted command goes on where it stopped.

Like the cache of vectors, this only saves time: where it fails, training goes on without it.
"""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from tamis.data.caches import cache_folder
from tamis.data.files import atomic_write
from tamis.encoders import cache
from tamis.errors import TamisError


def restore(key: str) -> dict[str, Any] | None:
    """None if there is none, or if it is damaged."""
    if not cache.max_bytes():
        return None
    path = _folder() / f"{key}.pt"
    # A damaged archive can raise nearly anything.
    with suppress(Exception):
        # PyTorch writes a checksum for each tensor, and reads none.
        with zipfile.ZipFile(path) as archive:
            is_whole = archive.testzip() is None
        if is_whole:
            # `weights_only` admits tensors and plain values, and runs nothing.
            return dict(torch.load(path, "cpu", weights_only=True))
    return None


def save(key: str, state: dict[str, Any]) -> None:
    """Past the cap, the oldest other runs make room."""
    if not (room := cache.max_bytes()):
        return
    with suppress(OSError, RuntimeError, TamisError):
        # Tuned weights say something about their texts, so they are for this user alone.
        _folder().parent.mkdir(0o700, parents=True, exist_ok=True)
        _folder().mkdir(0o700, exist_ok=True)
        with atomic_write(_folder() / f"{key}.pt") as file:
            torch.save(state, file)
        for path in sorted(_folder().iterdir(), key=lambda path: -path.stat().st_mtime_ns):
            room -= path.stat().st_size
            if room < 0 and path.stem != key:
                path.unlink()


def _folder() -> Path:
    return cache_folder() / "finetune"
