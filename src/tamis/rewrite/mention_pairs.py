"""Read a passage with two networks, and describe each pair of a pronoun and a mention."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tamis.encoders.hub import Snapshot
from tamis.errors import TamisError
from tamis.native.arrays import Float32s
from tamis.native.threads import core_count
from tamis.rewrite.mentions import KINDS, Mention, mentions_in
from tamis.rewrite.tagger import Word, tag_words

NAMES, ENCODER = "dslim/bert-base-NER", "FacebookAI/roberta-base"
FAMILIES = (
    ("he", "him", "his"),
    ("she", "her", "hers"),
    ("it", "its"),
    ("they", "them", "their", "theirs"),
)
FAMILY_OF = {pronoun: number for number, family in enumerate(FAMILIES) for pronoun in family}
_MOST_TOKENS = 512


@dataclass(frozen=True)
class Passage:
    words: list[Word]
    mentions: list[Mention]
    attention: Float32s
    """(heads of all layers, tokens, tokens)"""
    spans: Any
    """(tokens, 2): each token's start and stop in the text."""

    def pairs(self, pronoun: Word) -> tuple[list[Mention], Float32s]:
        """The mentions that it could stand for, and a row of features for each.

        Most are how much each head of the encoder looks from one to the other. The states
        themselves added nothing to that in cross-validation.
        """
        own = self._tokens(pronoun.start, pronoun.stop)
        pairs = [(one, self._tokens(one.start, one.stop)) for one in self.mentions]
        pairs = [p for p in pairs if p[1].size and not p[0].overlaps(pronoun.start, pronoun.stop)]
        if not (pairs and own.size):
            return [], np.empty((0, 0), np.float32)
        mentions, at = [one for one, _ in pairs], own[0]
        looks = np.array(
            [
                np.append(
                    self.attention[:, at, tokens].sum(1), self.attention[:, tokens, at].max(1)
                )
                for _, tokens in pairs
            ]
        )
        plain = [_plain(one, pronoun, tokens[-1] - at, mentions) for one, tokens in pairs]
        features = np.hstack([np.log(looks + 1e-4) / 3 + 2, plain], dtype=np.float32)
        return mentions, features

    def _tokens(self, start: int, stop: int) -> Any:
        return ((self.spans[:, 0] < stop) & (start < self.spans[:, 1])).nonzero()[0]


def _plain(one: Mention, pronoun: Word, gap: int, mentions: Sequence[Mention]) -> list[float]:
    """Distance, the mentions in between, how often it is named, its kind and the pronoun's."""
    low, high = sorted((one.start, pronoun.start))
    between = [other for other in mentions if low < other.start < high]
    alike = sum(other.kind == one.kind for other in between)
    aliases = [other for other in mentions if one.is_alias(other)]
    nearer = any(one.is_alias(other) for other in between)
    family = FAMILY_OF[pronoun.text.lower()]
    return [
        *np.log1p([abs(gap), len(between), alike, len(aliases)]) - 1,
        gap > 0,
        nearer,
        one == mentions[0],
        *(one.kind == kind for kind in KINDS),
        *(family == number for number in range(len(FAMILIES))),
    ]


def read_passage(text: str) -> Passage:
    """Only its first 512 tokens are seen. The result depends on this text alone."""
    (name_tokens, names), (tokens, encoder) = networks()
    import torch

    words = tag_words(text)
    wanted = {"return_offsets_mapping": True, "return_tensors": "pt"}
    wanted |= {"truncation": True, "max_length": _MOST_TOKENS, "split_special_tokens": True}
    with torch.inference_mode():
        given = name_tokens(text, **wanted)
        starts = given.pop("offset_mapping")[0, 1:-1, 0].tolist()
        best = names(**given).logits[0, 1:-1].argmax(dim=1).tolist()
        tags = dict(zip(starts, map(names.config.id2label.get, best), strict=True))
        given = tokens(text, **wanted)
        spans = given.pop("offset_mapping")[0].numpy()
        attention = torch.cat(encoder(**given, output_attentions=True).attentions, dim=1)[0].float()
    mentions = mentions_in(text, words, [tags.get(word.start, "O") for word in words])
    return Passage(words, mentions, attention.numpy(), spans)


def use_threads(threads: int | None) -> None:
    networks()
    import torch

    torch.set_num_threads(threads or core_count())


@cache
def networks() -> list[tuple[Any, Any]]:
    """The tokeniser and the network that find names, and those of the encoder."""
    try:
        import torch
        import transformers
    except ImportError:
        raise TamisError(
            "Resolving pronouns needs PyTorch and transformers. From the checkout, run: "
            "pip install '.[coref]'"
        ) from None
    log: Any = transformers.logging
    log.set_verbosity_error()
    log.disable_progress_bar()
    quick = torch.cpu._is_avx512_bf16_supported()
    options = {"dtype": torch.bfloat16 if quick else torch.float32}
    kinds: Any = transformers.AutoModelForTokenClassification, transformers.AutoModel
    extras: Any = {}, {"attn_implementation": "eager", "add_pooling_layer": False}

    def load(**where: bool) -> list[tuple[Any, Any]]:
        return [
            (
                transformers.AutoTokenizer.from_pretrained(name, **where),
                kind.from_pretrained(name, **options, **extra, **where).eval(),
            )
            for name, kind, extra in zip((NAMES, ENCODER), kinds, extras, strict=True)
        ]

    try:
        for name in (NAMES, ENCODER):
            Snapshot(name, None).repair()
        with suppress(OSError, ValueError):
            return load(local_files_only=True)
        logging.getLogger("tamis").warning(
            "Downloading %s and %s (930 MB). This happens once.", NAMES, ENCODER
        )
        return load()
    except Exception as error:
        # The hub's client raises its own errors, those of its HTTP library and those of the system.
        raise TamisError(
            f"{NAMES} and {ENCODER} could not be downloaded ({type(error).__name__}). Check the "
            "network, or copy Hugging Face's cache from a machine that has them."
        ) from None
