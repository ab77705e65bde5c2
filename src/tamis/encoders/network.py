"""An encoder as a trainable PyTorch module with a linear head, and its export back to ONNX."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.functional import normalize

from tamis.encoders.config import pooling_weights
from tamis.encoders.encoder import Encoder, Windows
from tamis.encoders.files import TOKENIZER_CONFIG, TUNED_GRAPH, EncoderFiles, from_contents
from tamis.encoders.onnx_graph import build_graph, can_build
from tamis.encoders.weights import to_bert_names
from tamis.errors import TamisError

INPUT_SCALE = 16
"""Unit embeddings are multiplied by this, so that the head's weights can be of ordinary size."""


class Network(torch.nn.Module):
    """A transformer (`body`) with a linear head (`layer`).

    It pools as `Encoder` does, so that the exported encoder gives the head the same embeddings.
    """

    def __init__(self, encoder: Encoder, n_fields: int, n_outputs: int) -> None:
        super().__init__()
        self._encoder = encoder
        weights_path = encoder.files.contents.get("model.safetensors")
        if not isinstance(weights_path, Path):
            raise TamisError(
                f"The encoder {encoder.files.identity.name} has no model.safetensors, so it "
                "cannot be fine-tuned. Name the model that it was exported from."
            )
        try:
            with _silence_libraries():
                self.body = transformers.AutoModel.from_pretrained(
                    weights_path.parent, dtype=torch.float32, trust_remote_code=False
                )
        except Exception as error:
            raise encoder.unusable_error(error) from None
        # Freeze the word embeddings: they are up to half of the weights, and a few thousand rows
        # hardly move them.
        self.body.get_input_embeddings().requires_grad_(False)
        self.layer = torch.nn.Linear(n_fields * encoder.width, n_outputs)

    def forward(self, documents: Sequence[Sequence[Windows]]) -> torch.Tensor:
        """Return logits, (documents, outputs). A document has the windows of each text field."""
        texts = [text for document in documents for text in document]
        windows = [window for text in texts for window in text]
        device = self.layer.bias.device
        sums = torch.zeros(len(texts), self._encoder.width, device=device)
        if windows:
            text_indices = [index for index, text in enumerate(texts) for _ in text]
            embeddings = self._embed_windows(windows)
            sums = sums.index_add(0, torch.tensor(text_indices, device=device), embeddings)
        concatenated_fields = normalize(sums).view(len(documents), -1)
        return self.classify(normalize(concatenated_fields))

    def classify(self, embeddings: torch.Tensor) -> torch.Tensor:
        """Apply the head to unit embeddings."""
        return self.layer(INPUT_SCALE * embeddings)  # type: ignore[no-any-return]

    def export(self) -> EncoderFiles:
        """Return the files of an encoder that needs neither PyTorch nor the original model."""
        files = self._encoder.files
        body = self.body.cpu().eval()
        names = {"config.json", "tokenizer.json", TOKENIZER_CONFIG} & files.contents.keys()
        contents = {name: files.read(name) for name in sorted(names)}
        for name, settings in self._encoder.usage.as_files().items():
            contents[name] = json.dumps(settings).encode()
        config = files.read_json("config.json")
        if can_build(config):
            weights = {name: tensor.numpy() for name, tensor in body.state_dict().items()}
            contents[TUNED_GRAPH] = build_graph(to_bert_names(weights), config)
        else:
            contents["model.onnx"] = _export_with_torch(body)
        return from_contents(f"{files.identity.name}, fine-tuned", contents)

    def _embed_windows(self, windows: Windows) -> torch.Tensor:
        """Return a unit embedding for each window, (windows, width)."""
        encoder = self._encoder
        device = self.layer.bias.device
        lengths = list(map(len, windows))
        max_length = max(lengths)
        pad_id = getattr(self.body.config, "pad_token_id", None) or 0
        padded = [window + [pad_id] * (max_length - len(window)) for window in windows]
        ids = torch.tensor(padded, device=device)
        mask = (
            torch.arange(max_length, device=device) < torch.tensor(lengths, device=device)[:, None]
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            states = self.body(input_ids=ids, attention_mask=mask.long())[0].float()
        parts = []
        for mode in encoder.usage.modes:
            weights = torch.zeros(len(windows), max_length)
            for row, length in enumerate(lengths):
                row_weights = pooling_weights(mode, length, encoder.count_unpooled_tokens(length))
                weights[row, :length] = torch.from_numpy(row_weights)
            weights = weights.to(device)[..., None]
            if mode == "max":
                parts.append(states.masked_fill(weights == 0, -torch.inf).amax(dim=1))
            else:
                parts.append((states * weights).sum(dim=1))
        return normalize(torch.cat(parts, dim=1)[:, : encoder.width])


def best_device() -> torch.device:
    """Return the available accelerator, or else the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bfloat16, which doubles the speed. Emulation is far slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class _LastStates(torch.nn.Module):
    """Wraps a transformer to take only `input_ids` and return only its last hidden states."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body

    def forward(self, input_ids: torch.Tensor) -> Any:
        return self.body(input_ids=input_ids)[0]


def _export_with_torch(body: Any) -> bytes:
    """Export an architecture that `build_graph` does not support."""
    example = torch.ones(1, 8, dtype=torch.int64)
    with _silence_libraries():
        program = torch.onnx.export(
            _LastStates(body).eval(),
            (example,),
            dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}],
            verbose=False,
        )
    assert program is not None
    return bytes(program.model_proto.SerializeToString())


@contextmanager
def _silence_libraries() -> Iterator[None]:
    """Hide progress bars, and warnings about unused weights and library internals."""
    logs: Any = transformers.utils.logging
    verbosity = logs.get_verbosity()
    had_progress_bars = logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logs.set_verbosity(verbosity)
        if had_progress_bars:
            logs.enable_progress_bar()
