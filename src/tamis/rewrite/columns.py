"""Rewrite whole columns of text. Resolved texts are kept on disk, since each takes a while."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from os import PathLike

from tamis.data.caches import Cache

# Raise this whenever a change alters what a text resolves to, so that cached ones are not used.
_RECIPE = b"1"
_SECONDS_KEPT = 90 * 86_400
# PyTorch and the tokenisers are not safe to call from several threads.
_lock = threading.Lock()


def resolve_pronouns_in_texts(
    texts: Sequence[str], threads: int | None, done: Callable[[float], None] | None = None
) -> list[str]:
    from tamis.rewrite.mention_pairs import use_threads
    from tamis.rewrite.pronouns import PRONOUN, replace_pronouns

    found, wanted = {}, [text for text in dict.fromkeys(texts) if PRONOUN.search(text)]
    with _lock, closing(Cache("pronouns")) as cache:
        for place, text in enumerate(wanted):
            whole = text.encode(errors="replace")
            key = hashlib.blake2b(whole, digest_size=16, key=_RECIPE).digest()
            if kept := cache.look_up([key]):
                found[text] = kept[key].decode()
                continue
            use_threads(threads)
            found[text] = replace_pronouns(whole.decode())
            cache.store({key: found[text].encode()}, _SECONDS_KEPT)
            if done is not None:
                done((place + 1) / len(wanted))
    return [found.get(text, text) for text in texts]


def make_synonym_copies(
    texts: Sequence[str],
    count: int,
    seed: int,
    wordnet: str | PathLike[str] | None,
    done: Callable[[float], None] | None = None,
) -> list[list[str]]:
    """`count` for each text."""
    from tamis.rewrite.synonyms import copies_of
    from tamis.rewrite.wordnet import find_wordnet

    folder, found = find_wordnet(wordnet), []
    for text in texts:
        found.append(copies_of(text, count, seed, folder))
        if done is not None and len(found) % 100 == 0:
            done(len(found) / len(texts))
    return found
