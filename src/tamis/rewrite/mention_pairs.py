"""Compute the features of each pair of a pronoun and a mention, for a mention-ranking model.

Two pretrained networks read the passage: one tags named entities, and the other's attention
weights supply most of the features.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tamis.encoders.hub import Snapshot
from tamis.errors import TamisError
from tamis.native.arrays import Float32s, Int64s
from tamis.native.threads import core_count
from tamis.rewrite.mentions import KINDS, Mention, find_mentions
from tamis.rewrite.tagger import Word, tag_words

NER_MODEL = "dslim/bert-base-NER"
ATTENTION_MODEL = "FacebookAI/roberta-base"
FAMILIES = (
    ("he", "him", "his"),
    ("she", "her", "hers"),
    ("it", "its"),
    ("they", "them", "their", "theirs"),
)
FAMILY_OF = {pronoun: number for number, family in enumerate(FAMILIES) for pronoun in family}
"""Each pronoun's index in `FAMILIES`."""
_TOKENISER_OPTIONS = {
    "return_offsets_mapping": True,
    "return_tensors": "pt",
    "truncation": True,
    "max_length": 512,
    "split_special_tokens": True,
}


@dataclass(frozen=True)
class Passage:
    """A passage as the networks have analysed it."""

    words: list[Word]
    mentions: list[Mention]
    attention: Float32s
    """(heads of all layers, tokens, tokens)"""
    token_spans: Int64s
    """(tokens, 2): each token's start and stop in the text."""

    def pair_features(self, pronoun: Word) -> tuple[list[Mention], Float32s]:
        """Return the pronoun's candidate antecedents, and a row of features for each.

        Most features are each head's attention from the pronoun to the mention, and back. Adding
        the hidden states did not improve on that in cross-validation.
        """
        pronoun_tokens = self._find_tokens(pronoun.start, pronoun.stop)
        candidates = []
        candidate_tokens = []
        for mention in self.mentions:
            tokens = self._find_tokens(mention.start, mention.stop)
            if tokens.size and not mention.overlaps(pronoun.start, pronoun.stop):
                candidates.append(mention)
                candidate_tokens.append(tokens)
        if not (candidates and pronoun_tokens.size):
            return [], np.empty((0, 0), np.float32)
        position = pronoun_tokens[0]
        attention = []
        surface = []
        for mention, tokens in zip(candidates, candidate_tokens, strict=True):
            to_mention = self.attention[:, position, tokens].sum(1)
            from_mention = self.attention[:, tokens, position].max(1)
            attention.append(np.append(to_mention, from_mention))
            surface.append(_surface_features(mention, pronoun, tokens[-1] - position, candidates))
        # This maps weights from 0 to 1 onto about -1 to 2.
        scaled_attention = np.log(np.array(attention) + 1e-4) / 3 + 2
        return candidates, np.hstack([scaled_attention, surface], dtype=np.float32)

    def _find_tokens(self, start: int, stop: int) -> Int64s:
        """Return the tokens that overlap a span of characters."""
        return np.flatnonzero((self.token_spans[:, 0] < stop) & (start < self.token_spans[:, 1]))


def _surface_features(
    mention: Mention, pronoun: Word, token_offset: int, candidates: Sequence[Mention]
) -> list[float]:
    """Return features of distance and salience, and one-hot codes of the kind and the pronoun."""
    low, high = sorted((mention.start, pronoun.start))
    between = [other for other in candidates if low < other.start < high]
    n_same_kind_between = sum(other.kind == mention.kind for other in between)
    n_aliases = sum(mention.is_alias(other) for other in candidates)
    has_nearer_alias = any(mention.is_alias(other) for other in between)
    family = FAMILY_OF[pronoun.text.lower()]
    return [
        *np.log1p([abs(token_offset), len(between), n_same_kind_between, n_aliases]) - 1,
        token_offset > 0,
        has_nearer_alias,
        mention == candidates[0],
        *(mention.kind == kind for kind in KINDS),
        *(family == number for number in range(len(FAMILIES))),
    ]


def read_passage(text: str) -> Passage:
    """Run both networks on the first 512 tokens of a text. The result depends only on this text."""
    (ner_tokeniser, ner_model), (tokeniser, attention_model) = load_networks()
    import torch

    words = tag_words(text)
    with torch.inference_mode():
        inputs = ner_tokeniser(text, **_TOKENISER_OPTIONS)
        # The first and last tokens are special ones.
        starts = inputs.pop("offset_mapping")[0, 1:-1, 0].tolist()
        tag_ids = ner_model(**inputs).logits[0, 1:-1].argmax(dim=1).tolist()
        tag_by_start = dict(zip(starts, map(ner_model.config.id2label.get, tag_ids), strict=True))

        inputs = tokeniser(text, **_TOKENISER_OPTIONS)
        token_spans = inputs.pop("offset_mapping")[0].numpy()
        layers = attention_model(**inputs, output_attentions=True).attentions
        attention = torch.cat(layers, dim=1)[0].float()
    mentions = find_mentions(text, words, [tag_by_start.get(word.start, "O") for word in words])
    return Passage(words, mentions, attention.numpy(), token_spans)


def use_threads(threads: int | None) -> None:
    """Set PyTorch's number of threads (None for all cores)."""
    # This comes first, since it explains what to install if PyTorch is missing.
    load_networks()
    import torch

    torch.set_num_threads(threads or core_count())


@cache
def load_networks() -> list[tuple[Any, Any]]:
    """Return the tokeniser and network of `NER_MODEL`, and then those of `ATTENTION_MODEL`."""
    try:
        import torch
        import transformers
    except ImportError:
        raise TamisError(
            "Resolving pronouns needs PyTorch and transformers. From the checkout, run: "
            "pip install '.[coref]'"
        ) from None
    logs: Any = transformers.logging
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    dtype = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
    # Only eager attention returns its weights.
    attention_options = {"attn_implementation": "eager", "add_pooling_layer": False}
    models: list[tuple[str, Any, dict[str, Any]]] = [
        (NER_MODEL, transformers.AutoModelForTokenClassification, {}),
        (ATTENTION_MODEL, transformers.AutoModel, attention_options),
    ]

    def load(offline: bool) -> list[tuple[Any, Any]]:
        networks = []
        for name, model_class, options in models:
            tokeniser = transformers.AutoTokenizer.from_pretrained(name, local_files_only=offline)
            model = model_class.from_pretrained(
                name, dtype=dtype, local_files_only=offline, **options
            )
            networks.append((tokeniser, model.eval()))
        return networks

    try:
        for name in (NER_MODEL, ATTENTION_MODEL):
            Snapshot(name, None).repair()
        with suppress(OSError, ValueError):
            return load(offline=True)
        logging.getLogger("tamis").warning(
            "Downloading %s and %s (930 MB). This happens once.", NER_MODEL, ATTENTION_MODEL
        )
        return load(offline=False)
    except Exception as error:
        # The hub's client raises its own errors, those of its HTTP library and those of the system.
        raise TamisError(
            f"{NER_MODEL} and {ATTENTION_MODEL} could not be downloaded ({type(error).__name__}). "
            "Check the network, or copy Hugging Face's cache from a machine that has them."
        ) from None
