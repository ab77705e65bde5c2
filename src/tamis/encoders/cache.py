"""An on-disk cache of embeddings, keyed by encoder and text, so that no text is embedded twice."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar

from tamis.data.caches import Cache
from tamis.errors import TamisError, quoted

_DEFAULT_MEGABYTES = 1_000
_is_bypassed = ContextVar("is_bypassed", default=False)


@contextmanager
def bypass_cache() -> Iterator[None]:
    """Stop the calling thread from reading or writing cached embeddings within this context."""
    token = _is_bypassed.set(True)
    try:
        yield
    finally:
        _is_bypassed.reset(token)


def make_keys(texts: Sequence[str], encoder_key: str) -> list[bytes]:
    """Return each text's cache key: its hash, salted with the encoder's key."""
    salt = encoder_key.encode()
    return [
        hashlib.blake2b(text.encode(errors="replace"), digest_size=16, key=salt).digest()
        for text in texts
    ]


def look_up(keys: Sequence[bytes]) -> dict[bytes, bytes]:
    """Return the embeddings of those keys that are in the cache."""
    if not _is_enabled():
        return {}
    with closing(Cache("vectors")) as cache:
        return cache.look_up(keys)


def store(vectors: Mapping[bytes, bytes]) -> None:
    """Add embeddings to the cache, and evict the oldest if it exceeds `max_bytes`."""
    if _is_enabled():
        with closing(Cache("vectors")) as cache:
            cache.store(vectors)
            cache.trim(max_bytes())


def max_bytes() -> float:
    """Return the cache's size limit, from `TAMIS_CACHE_MB`. 0 turns the cache off."""
    megabytes = os.environ.get("TAMIS_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not megabytes.strip().isdecimal():
        raise TamisError(f"TAMIS_CACHE_MB is {quoted([megabytes])}. Give whole megabytes, or 0.")
    return int(megabytes) * 1e6


def _is_enabled() -> bool:
    return not _is_bypassed.get() and max_bytes() > 0
