"""Checkpoints of fine-tuning runs, so that an interrupted command resumes where it stopped.

Like the cache of embeddings, these only save time: if one cannot be read or written, training
continues without it.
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
    """Load a run's checkpoint. Return None if it is missing or damaged."""
    if not cache.max_bytes():
        return None
    path = _folder() / f"{key}.pt"
    # A damaged archive can raise nearly anything.
    with suppress(Exception):
        # PyTorch writes a checksum for each tensor, but does not verify it.
        with zipfile.ZipFile(path) as archive:
            is_intact = archive.testzip() is None
        if is_intact:
            # `weights_only` admits tensors and plain values, and runs no code.
            return dict(torch.load(path, "cpu", weights_only=True))
    return None


def save(key: str, state: dict[str, Any]) -> None:
    """Write a run's checkpoint, and evict the oldest others if they exceed the cache's limit."""
    bytes_left = cache.max_bytes()
    if not bytes_left:
        return
    folder = _folder()
    with suppress(OSError, RuntimeError, TamisError):
        # Fine-tuned weights reveal something of their training texts, so keep them private.
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        with atomic_write(folder / f"{key}.pt") as file:
            torch.save(state, file)
        for path in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime_ns):
            bytes_left -= path.stat().st_size
            if bytes_left < 0 and path.stem != key:
                path.unlink()


def _folder() -> Path:
    return cache_folder() / "finetune"
