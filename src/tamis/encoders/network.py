"""An encoder as a PyTorch network under a classification layer, and back as ONNX files."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.functional import normalize

from tamis.encoders.config import token_weights
from tamis.encoders.encoder import Encoder, Windows
from tamis.encoders.files import TOKENIZER, TUNED_GRAPH, EncoderFiles, from_contents
from tamis.encoders.onnx_graph import build_graph, can_build
from tamis.encoders.weights import named_as_in_bert
from tamis.errors import TamisError

# Unit vectors have small entries. This lets the layer's weights be of the usual size.
SCALE = 16


class Network(torch.nn.Module):
    """Pools as `Encoder` does, so that the exported encoder gives the layer the same vectors."""

    def __init__(self, encoder: Encoder, fields: int, outputs: int) -> None:
        super().__init__()
        self._encoder, weights = encoder, encoder.files.contents.get("model.safetensors")
        if not isinstance(weights, Path):
            raise TamisError(
                f"The encoder {encoder.files.identity.name} has no model.safetensors, so it "
                "cannot be fine-tuned. Name the model that it was exported from."
            )
        try:
            with _quietly():
                self.body = transformers.AutoModel.from_pretrained(
                    weights.parent, dtype=torch.float32, trust_remote_code=False
                )
        except Exception as error:
            raise encoder.unusable(error) from None
        # A few thousand rows hardly move the table of words, which is up to half of the weights.
        self.body.get_input_embeddings().requires_grad_(False)
        self.layer = torch.nn.Linear(fields * encoder.width, outputs)

    def forward(self, documents: Sequence[Sequence[Windows]]) -> torch.Tensor:
        """Log-odds, (documents, outputs). A document has windows for each field."""
        texts = [text for document in documents for text in document]
        device = self.layer.bias.device
        sums = torch.zeros(len(texts), self._encoder.width, device=device)
        if windows := [window for text in texts for window in text]:
            owners = [place for place, text in enumerate(texts) for _ in text]
            sums = sums.index_add(0, torch.tensor(owners, device=device), self._pooled(windows))
        return self.scores(normalize(normalize(sums).view(len(documents), -1)))

    def scores(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.layer(SCALE * vectors)  # type: ignore[no-any-return]

    def exported(self) -> EncoderFiles:
        """The files of an encoder that needs neither PyTorch nor the original."""
        encoder, body = self._encoder, self.body.cpu().eval()
        config = encoder.files.settings("config.json")
        if can_build(config):
            weights = {name: tensor.numpy() for name, tensor in body.state_dict().items()}
            graph = {TUNED_GRAPH: build_graph(named_as_in_bert(weights), config)}
        else:
            graph = {"model.onnx": _traced(body)}
        names = {"config.json", "tokenizer.json", TOKENIZER} & encoder.files.contents.keys()
        kept = {name: encoder.files.read(name) for name in sorted(names)}
        usage = {name: json.dumps(one).encode() for name, one in encoder.usage.as_files().items()}
        return from_contents(f"{encoder.files.identity.name}, fine-tuned", kept | usage | graph)

    def _pooled(self, windows: Windows) -> torch.Tensor:
        device, longest = self.layer.bias.device, max(map(len, windows))
        padding = [getattr(self.body.config, "pad_token_id", None) or 0]
        ids = torch.tensor([w + padding * (longest - len(w)) for w in windows], device=device)
        lengths = torch.tensor(list(map(len, windows)), device=device)
        mask = torch.arange(longest, device=device) < lengths[:, None]
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            states = self.body(input_ids=ids, attention_mask=mask.long())[0].float()
        encoder, parts = self._encoder, []
        for mode in encoder.usage.modes:
            weights = torch.zeros(len(windows), longest)
            for row, length in enumerate(map(len, windows)):
                own = token_weights(mode, length, encoder.skipped(length))
                weights[row, :length] = torch.from_numpy(own)
            weights = weights.to(device)[..., None]
            if mode == "max":
                parts.append(states.masked_fill(weights == 0, -torch.inf).amax(dim=1))
            else:
                parts.append((states * weights).sum(dim=1))
        return normalize(torch.cat(parts, dim=1)[:, : encoder.width])


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware has it, it doubles the speed. Emulated, it is many times slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class _LastStates(torch.nn.Module):
    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = body

    def forward(self, input_ids: torch.Tensor) -> Any:
        return self.body(input_ids=input_ids)[0]


def _traced(body: Any) -> bytes:
    """For a family whose graph `build_graph` does not know."""
    example = torch.ones(1, 8, dtype=torch.int64)
    with _quietly():
        program = torch.onnx.export(
            _LastStates(body).eval(),
            (example,),
            dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}],
            verbose=False,
        )
    assert program is not None
    return bytes(program.model_proto.SerializeToString())


@contextmanager
def _quietly() -> Iterator[None]:
    """These libraries report on weights that are unused, and on their own inner workings."""
    logs: Any = transformers.utils.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logs.set_verbosity(level)
        if bars:
            logs.enable_progress_bar()
