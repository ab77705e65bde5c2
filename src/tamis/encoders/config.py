"""Read an encoder's pooling, prompt and maximum length, as sentence-transformers does."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis.encoders.files import (
    DEFAULT_ENCODER,
    MODULE_CONFIGS,
    POOLING_CONFIG,
    PROMPTS_CONFIG,
    TOKENIZER_CONFIG,
    EncoderFiles,
)
from tamis.native.arrays import Array

# Each pooling mode's flag in older files, in the order in which their vectors are concatenated.
_POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_MAX_WINDOW = 512
# The default encoder's export does not state its window.
_DEFAULT_ENCODER_WINDOW = 256
# These families number their positions from 2.
_OFFSET_FAMILIES = ("roberta", "xlm-roberta", "camembert", "mpnet")
_POSITION_OFFSET = 2


@dataclass(frozen=True)
class Usage:
    """How an encoder was trained to be used. Its `repr` is part of the embedding cache's key."""

    modes: tuple[str, ...]
    """The pooling modes, whose vectors are concatenated."""
    prefix: str
    """The prompt that goes before each text."""
    window: int
    """The maximum sequence length, in tokens."""
    include_prompt: bool = True
    """Whether the prefix, and the special token before it, take part in pooling."""
    lower_case: bool = False
    truncate: int | None = None
    """How many dimensions of each embedding to keep."""
    joint_prefix: bool = True
    """Whether the prefix and the text are tokenised as one string."""

    def as_files(self) -> dict[str, Any]:
        """Return the contents of config files that would give another encoder this usage."""
        return {
            POOLING_CONFIG: {"pooling_mode": self.modes, "include_prompt": self.include_prompt},
            PROMPTS_CONFIG: {
                "prompts": {"classification": self.prefix},
                "truncate_dim": self.truncate,
            },
            MODULE_CONFIGS[0]: {"max_seq_length": self.window, "do_lower_case": self.lower_case},
        }


def read_usage(files: EncoderFiles) -> Usage:
    """Read an encoder's usage. Raises `ValueError` if it needs something that tamis cannot do."""
    module_types = {entry["type"].rpartition(".")[2] for entry in files.read_json("modules.json")}
    if unsupported := module_types - {"Transformer", "Pooling", "Normalize"}:
        raise ValueError(f"it has a {min(unsupported)} module")
    config = files.read_json("config.json")
    pooling = files.read_json(POOLING_CONFIG)
    prompts = files.read_json(PROMPTS_CONFIG)
    module: Any = next(filter(None, map(files.read_json, MODULE_CONFIGS)), {})
    # ONNX exports and the E5 models lack some of these files, so their names decide instead.
    name = f"{files.identity.name} {config.get('_name_or_path')}".lower()
    prefix = _read_prefix(prompts, name)
    modes = _read_pooling_modes(pooling, name)
    max_window = min(config.get("max_position_embeddings", _MAX_WINDOW), _MAX_WINDOW)
    is_default = DEFAULT_ENCODER.partition("/")[2].lower() in name
    default_window = _DEFAULT_ENCODER_WINDOW if is_default else max_window

    if files.identity.rules == 1:
        modes = tuple(m for m in modes if m not in ("mean_sqrt_len_tokens", "weightedmean"))
        window = min(module.get("max_seq_length") or default_window, max_window)
        return Usage(modes, prefix, window, joint_prefix=False)

    if "Pooling" in module_types and not pooling:
        raise ValueError(f"it has no {POOLING_CONFIG}")
    if not pooling and _is_causal(config):
        modes = ("lasttoken",)
    if config.get("model_type") in _OFFSET_FAMILIES and "max_position_embeddings" in config:
        max_window = min(config["max_position_embeddings"] - _POSITION_OFFSET, max_window)
    tokenizer_window = files.read_json(TOKENIZER_CONFIG).get("model_max_length") or default_window
    if not module_types:
        tokenizer_window = min(tokenizer_window, default_window)
    return Usage(
        modes,
        prefix,
        window=int(min(_read_module_window(module) or tokenizer_window, max_window)),
        include_prompt=bool(pooling.get("include_prompt", True)),
        lower_case=bool(module.get("do_lower_case")),
        truncate=prompts.get("truncate_dim") and int(prompts["truncate_dim"]),
    )


def pooling_weights(mode: str, length: int, n_skipped: int) -> Array:
    """Return each token's weight, (length,), in a pooling that leaves out the first `n_skipped`.

    Every mode but "max" is a weighted sum. For "max", a weight above 0 means that a token counts.
    """
    positions = np.arange(length)
    is_pooled = positions >= n_skipped
    match mode:
        case "cls":
            return np.asarray(positions == n_skipped, np.float32)
        case "lasttoken":
            return np.asarray(positions == length - 1, np.float32)
        case "mean_sqrt_len_tokens":
            return np.asarray(is_pooled / np.sqrt(is_pooled.sum()), np.float32)
    weights = is_pooled * (positions + 1) if mode == "weightedmean" else is_pooled
    return np.asarray(weights / weights.sum(), np.float32)


def _read_prefix(settings: dict[str, Any], name: str) -> str:
    prompts = settings.get("prompts") or {}
    prefix = prompts.get(settings.get("default_prompt_name")) or prompts.get("classification")
    return prefix or ("query: " if re.search(r"\be5-", name) else "")


def _read_pooling_modes(pooling: dict[str, Any], name: str) -> tuple[str, ...]:
    if not pooling:
        return ("cls",) if re.search(r"\bbge-", name) else ("mean",)
    flagged = [mode for mode, flag in _POOLING_FLAGS.items() if pooling.get(flag)]
    stated = pooling.get("pooling_mode") or flagged or "mean"
    modes = (stated,) if isinstance(stated, str) else tuple(stated)
    if unknown := set(modes) - _POOLING_FLAGS.keys():
        raise ValueError(f"it has the pooling mode {min(unknown)}")
    return modes


def _read_module_window(module: dict[str, Any]) -> Any:
    """Return the window, or None. From sentence-transformers 5.4 on, the tokeniser has it."""
    arguments = module.get("processor_kwargs") or module.get("tokenizer_args") or {}
    return arguments.get("model_max_length") or module.get("max_seq_length")


def _is_causal(config: dict[str, Any]) -> bool:
    architecture = (config.get("architectures") or [""])[0]
    return bool(architecture.endswith("ForCausalLM") and config.get("is_causal", True))
