"""How an encoder was trained to be used, as sentence-transformers reads it from the files."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamis.encoders.files import (
    DEFAULT_ENCODER,
    MODULE_SETTINGS,
    POOLING,
    PROMPTS,
    TOKENIZER,
    EncoderFiles,
)
from tamis.native.arrays import Array

# Each mode's flag in older files, in the order in which their vectors are joined.
_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_LONGEST_WINDOW = 512
# These count positions from 2.
_OFFSET_FAMILIES = ("roberta", "xlm-roberta", "camembert", "mpnet")


@dataclass(frozen=True)
class Usage:
    modes: tuple[str, ...]
    """Of pooling. Their vectors are joined."""
    prefix: str
    window: int
    """In tokens."""
    include_prompt: bool = True
    """Whether the prefix, and the special token before it, take part in pooling."""
    lower_case: bool = False
    truncate: int | None = None
    """How many of a vector's numbers to keep."""
    joint_prefix: bool = True
    """Whether the prefix and the text are tokenised as one string."""

    def as_files(self) -> dict[str, Any]:
        """Files of settings that give another encoder this usage."""
        module = {"max_seq_length": self.window, "do_lower_case": self.lower_case}
        return {
            POOLING: {"pooling_mode": self.modes, "include_prompt": self.include_prompt},
            PROMPTS: {"prompts": {"classification": self.prefix}, "truncate_dim": self.truncate},
            MODULE_SETTINGS[0]: module,
        }


def read_usage(files: EncoderFiles) -> Usage:
    kinds = {module["type"].rpartition(".")[2] for module in files.settings("modules.json")}
    if others := kinds - {"Transformer", "Pooling", "Normalize"}:
        raise ValueError(f"it has a {min(others)} module")
    config, pooling, prompts = map(files.settings, ("config.json", POOLING, PROMPTS))
    module: Any = next(filter(None, map(files.settings, MODULE_SETTINGS)), {})
    # Exports, and the E5 models, leave out the files that would say these things.
    name = f"{files.identity.name} {config.get('_name_or_path')}".lower()
    offered = prompts.get("prompts") or {}
    prefix = offered.get(prompts.get("default_prompt_name")) or offered.get("classification")
    prefix = prefix or ("query: " if re.search(r"\be5-", name) else "")
    modes = _modes(pooling) if pooling else ("cls" if re.search(r"\bbge-", name) else "mean",)
    most = min(config.get("max_position_embeddings", _LONGEST_WINDOW), _LONGEST_WINDOW)
    usual = 256 if DEFAULT_ENCODER.partition("/")[2].lower() in name else most
    usage = Usage(modes, prefix, min(module.get("max_seq_length") or usual, most))
    if files.identity.rules == 1:
        known = [mode for mode in modes if mode not in ("mean_sqrt_len_tokens", "weightedmean")]
        return replace(usage, modes=tuple(known), joint_prefix=False)

    if "Pooling" in kinds and not pooling:
        raise ValueError(f"it has no {POOLING}")
    if not pooling and _is_causal(config):
        modes = ("lasttoken",)
    if config.get("model_type") in _OFFSET_FAMILIES:
        most = min(config.get("max_position_embeddings", most + 2) - 2, most)
    limit = files.settings(TOKENIZER).get("model_max_length") or usual
    window = _stated_window(module) or (limit if kinds else min(limit, usual))
    return replace(
        usage,
        modes=modes,
        window=int(min(window, most)),
        include_prompt=bool(pooling.get("include_prompt", True)),
        lower_case=bool(module.get("do_lower_case")),
        truncate=prompts.get("truncate_dim") and int(prompts["truncate_dim"]),
    )


def _stated_window(module: dict[str, Any]) -> Any:
    """From sentence-transformers 5.4 on, it is in the tokeniser's settings instead."""
    arguments = module.get("processor_kwargs") or module.get("tokenizer_args") or {}
    return arguments.get("model_max_length") or module.get("max_seq_length")


def token_weights(mode: str, length: int, skipped: int) -> Array:
    """(length,). Each mode but "max" is a weighted sum of the tokens after those `skipped`.

    For "max", the tokens that take part have a weight.
    """
    places = np.arange(length)
    kept = places >= skipped
    match mode:
        case "cls":
            return np.asarray(places == skipped, np.float32)
        case "lasttoken":
            return np.asarray(places == length - 1, np.float32)
        case "mean_sqrt_len_tokens":
            return np.asarray(kept / np.sqrt(kept.sum()), np.float32)
    weights = kept * (places + 1) if mode == "weightedmean" else kept
    return np.asarray(weights / weights.sum(), np.float32)


def _modes(pooling: dict[str, Any]) -> tuple[str, ...]:
    flagged = [mode for mode, flag in _FLAGS.items() if pooling.get(flag)]
    stated = pooling.get("pooling_mode") or flagged or "mean"
    modes = (stated,) if isinstance(stated, str) else tuple(stated)
    if unknown := set(modes) - _FLAGS.keys():
        raise ValueError(f"it has the pooling mode {min(unknown)}")
    return modes


def _is_causal(config: dict[str, Any]) -> bool:
    architecture = (config.get("architectures") or [""])[0]
    return bool(architecture.endswith("ForCausalLM") and config.get("is_causal", True))
