"""Vectors on disk, by encoder and text, so that a second run embeds nothing."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar

from tamis.data.caches import Cache
from tamis.errors import TamisError, quoted

_USUAL_MEGABYTES = 1_000
_bypassed = ContextVar("bypassed", default=False)


@contextmanager
def bypass_cache() -> Iterator[None]:
    """Within this, the calling thread neither reads nor writes vectors."""
    token = _bypassed.set(True)
    try:
        yield
    finally:
        _bypassed.reset(token)


def make_keys(texts: Sequence[str], encoder: str) -> list[bytes]:
    salt = encoder.encode()
    return [
        hashlib.blake2b(text.encode(errors="replace"), digest_size=16, key=salt).digest()
        for text in texts
    ]


def look_up(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    if not _is_wanted():
        return {}
    with closing(Cache("vectors")) as cache:
        return cache.look_up(keys)


def store(vectors: Mapping[bytes, bytes]) -> None:
    """Past the cap, the oldest vectors make room."""
    if _is_wanted():
        with closing(Cache("vectors")) as cache:
            cache.store(vectors)
            cache.trim(max_bytes())


def max_bytes() -> float:
    """In bytes."""
    given = os.environ.get("TAMIS_CACHE_MB") or str(_USUAL_MEGABYTES)
    if not given.strip().isdecimal():
        raise TamisError(f"TAMIS_CACHE_MB is {quoted([given])}. Give whole megabytes, or 0.")
    return int(given) * 1e6


def _is_wanted() -> bool:
    return not _bypassed.get() and max_bytes() > 0
