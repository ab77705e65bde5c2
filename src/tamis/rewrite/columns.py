"""Rewrite whole columns of text. This module imports the heavy libraries only when it is called."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from os import PathLike

from tamis.data.caches import Cache

# Raise this whenever a change alters how pronouns are resolved, to invalidate the cache.
_VERSION = b"1"
_CACHE_SECONDS = 90 * 86_400
_TEXTS_PER_PROGRESS_REPORT = 100
# PyTorch and the tokenisers are not safe to call from several threads.
_lock = threading.Lock()


def resolve_pronouns_in_texts(
    texts: Sequence[str], threads: int | None, done: Callable[[float], None] | None = None
) -> list[str]:
    """Replace pronouns with their antecedents. It is slow, so results are cached on disk."""
    from tamis.rewrite.mention_pairs import use_threads
    from tamis.rewrite.pronouns import PRONOUN, replace_pronouns

    with_pronouns = [text for text in dict.fromkeys(texts) if PRONOUN.search(text)]
    resolved = {}
    with _lock, closing(Cache("pronouns")) as cache:
        for number, text in enumerate(with_pronouns, 1):
            encoded = text.encode(errors="replace")
            key = hashlib.blake2b(encoded, digest_size=16, key=_VERSION).digest()
            if cached := cache.look_up([key]):
                resolved[text] = cached[key].decode()
                continue
            use_threads(threads)
            resolved[text] = replace_pronouns(encoded.decode())
            cache.store({key: resolved[text].encode()}, _CACHE_SECONDS)
            if done is not None:
                done(number / len(with_pronouns))
    return [resolved.get(text, text) for text in texts]


def make_synonym_copies(
    texts: Sequence[str],
    count: int,
    seed: int,
    wordnet: str | PathLike[str] | None,
    done: Callable[[float], None] | None = None,
) -> list[list[str]]:
    """Return `count` augmented copies of each text, with some words replaced by synonyms."""
    from tamis.rewrite.synonyms import augment_text
    from tamis.rewrite.wordnet import find_wordnet

    folder = find_wordnet(wordnet)
    copies = []
    for text in texts:
        copies.append(augment_text(text, count, seed, folder))
        if done is not None and len(copies) % _TEXTS_PER_PROGRESS_REPORT == 0:
            done(len(copies) / len(texts))
    return copies
