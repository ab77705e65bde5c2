"""An encoder's files: in a folder, from the Hugging Face Hub, or inside a model file."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from tamis.encoders.hub import Snapshot, file_hash
from tamis.errors import TamisError, quoted

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
TUNED_GRAPH = "tuned.onnx"
"""A graph of `build_graph`, in place of weights. Only a model file has one."""
_OFFERED = {
    "minilm": DEFAULT_ENCODER,
    "multilingual": MULTILINGUAL_ENCODER,
    "large": "sentence-transformers/all-mpnet-base-v2",
}
SHORT_NAMES = _OFFERED | {name.partition("/")[2].lower(): name for name in _OFFERED.values()}
_NEEDED = ("config.json", "tokenizer.json")
POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
TOKENIZER = "tokenizer_config.json"
MODULE_SETTINGS = tuple(
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
"""The first that exists counts. All but "bert" are from early versions of sentence-transformers."""
_OPTIONAL = ("modules.json", POOLING, PROMPTS, TOKENIZER, *MODULE_SETTINGS)
_RULES = 2
_WEIGHTS = ("model.safetensors", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_DEFAULT_FILES = (*_NEEDED, "onnx/model_quantized.onnx")
KNOWN_FILES = (*_NEEDED, *_OPTIONAL, *_WEIGHTS)


@dataclass(frozen=True)
class EncoderIdentity:
    """What a model file keeps, to find the very same files again."""

    name: str
    """A name on the hub, or the path of a folder."""
    revision: str | None
    """The hub's commit. None for a folder."""
    hashes: dict[str, str]
    """The SHA-256 of each file."""
    rules: int = 1
    """By which its settings are read, so that a model keeps its vectors. Models saved without this
    number heeded only the window, the prefix and one of four modes of pooling."""

    def __post_init__(self) -> None:
        if self.rules not in (1, _RULES):
            raise ValueError("unknown rules")

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.hashes, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class EncoderFiles:
    identity: EncoderIdentity
    contents: Mapping[str, Path | bytes]

    def __reduce__(self) -> Any:
        """A copy may go to a machine on which these paths mean nothing."""
        return EncoderFiles, (self.identity, {name: self.read(name) for name in self.contents})

    def read(self, name: str) -> bytes:
        content = self.contents[name]
        return content if isinstance(content, bytes) else content.read_bytes()

    def settings(self, name: str) -> Any:
        """A JSON file, or an empty object if there is none."""
        return json.loads(self.read(name)) if name in self.contents else {}

    @property
    def weights(self) -> str:
        return next(name for name in (TUNED_GRAPH, *_WEIGHTS) if name in self.contents)


def find_files(
    name: str | PathLike[str] | None, *, to_tune: bool = False, pools: bool = True
) -> EncoderFiles:
    """A short name, a name on the hub, or a folder. What was downloaded before needs no network.

    The default encoder is an export. With `to_tune`, it is the model that that was made from.
    A model that never `pools`, such as a cross-encoder, needs no files of settings.
    """
    name = DEFAULT_ENCODER if name is None else str(name)
    folder = Path(name).expanduser()
    if name != DEFAULT_ENCODER and folder.is_dir():
        present = [file for file in KNOWN_FILES if (folder / file).is_file()]
        return _hashed(str(folder.resolve()), None, {f: folder / f for f in _chosen(present, name)})
    name = SHORT_NAMES.get(name.lower(), name)
    name = _DEFAULT_SOURCE if to_tune and name == DEFAULT_ENCODER else name
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise TamisError(
            f"There is no encoder folder {name}. Give a folder, a name on the Hugging Face Hub, "
            "multilingual or large."
        )
    with _reaching_hub(name):
        snapshot = Snapshot(name, None)
        wanted = list(_DEFAULT_FILES)
        if name != DEFAULT_ENCODER:
            present = [*filter(snapshot.has, _NEEDED), *islice(filter(snapshot.has, _WEIGHTS), 1)]
            wanted = _chosen(present, name) + (_settings_in(snapshot) if pools else [])
        return _hashed(name, snapshot.revision, {file: snapshot.fetch(file) for file in wanted})


def find_pinned_files(
    identity: EncoderIdentity, place: str | PathLike[str] | None = None
) -> EncoderFiles:
    """The files that a model was trained with, from where they were or else from `place`."""
    if place is not None or identity.revision is None:
        found = find_files(identity.name if place is None else place)
    else:
        with _reaching_hub(identity.name):
            snapshot = Snapshot(identity.name, identity.revision)
            paths = {file: snapshot.fetch(file, sha) for file, sha in identity.hashes.items()}
        found = _hashed(identity.name, identity.revision, paths)
    if not identity.hashes.items() <= found.identity.hashes.items():
        raise TamisError(
            f"The files of {found.identity.name} are not those that this model was trained with. "
            "Name a folder with those by --encoder, or train again."
        )
    # The name stays, since pooling and prefix can follow from it. Files of settings that the model
    # was trained without stay unread.
    return EncoderFiles(identity, {file: found.contents[file] for file in identity.hashes})


def from_contents(name: str, contents: dict[str, bytes]) -> EncoderFiles:
    hashes = {file: hashlib.sha256(content).hexdigest() for file, content in contents.items()}
    return EncoderFiles(EncoderIdentity(name, None, hashes, _RULES), contents)


def from_bundle(identity: EncoderIdentity, contents: dict[str, bytes]) -> EncoderFiles | None:
    """None unless the contents are those of `identity`."""
    hashes = from_contents(identity.name, contents).identity.hashes
    return EncoderFiles(identity, contents) if hashes == identity.hashes else None


def _chosen(present: list[str], name: str) -> list[str]:
    weights = [file for file in _WEIGHTS if file in present][:1]
    missing = [file for file in _NEEDED if file not in present]
    if missing := missing + ([] if weights else ["model.safetensors or model.onnx"]):
        raise TamisError(f"The encoder {name} has no {quoted(missing)}. Choose one that has.")
    return [file for file in present if file not in _WEIGHTS] + weights


@contextmanager
def _reaching_hub(name: str) -> Iterator[None]:
    try:
        yield
    except TamisError:
        raise
    except Exception as error:
        # The hub's client raises its own errors, those of its HTTP library and those of the system.
        raise TamisError(
            f"The encoder {name} is missing, incomplete or damaged on this machine, and could not "
            f"be downloaded ({type(error).__name__}). Check the name and the network. Offline, "
            "give --encoder FOLDER, use a model saved with --bundle, or use --preset balanced."
        ) from None


def _settings_in(snapshot: Snapshot) -> list[str]:
    """The repository's files that say how to use it, whichever of them the cache holds."""
    try:
        has_modules = snapshot.has("modules.json")
    except Exception as error:
        raise TamisError(
            f"The copy of {snapshot.name} on this machine may be incomplete, and the hub could not "
            f"be asked for its pooling and window ({type(error).__name__}). Connect once. If it is "
            f"no sentence-transformers model, you can give --encoder {snapshot.folder}."
        ) from None
    module: dict[str, Any] = {}
    present: list[str] = []
    if has_modules:
        present += filter(snapshot.has, ["modules.json", POOLING])
        if settings := next(filter(snapshot.has, MODULE_SETTINGS), None):
            present.append(settings)
            module = json.loads(snapshot.fetch(settings).read_bytes())
    # Offline, the cache is believed: a library that got this far would have fetched these too.
    with suppress(Exception):
        present += filter(snapshot.has, [PROMPTS if has_modules else POOLING])
    if not module.get("max_seq_length"):
        present += filter(snapshot.has, [TOKENIZER])
    return present


def _hashed(name: str, revision: str | None, paths: dict[str, Path]) -> EncoderFiles:
    hashes = {file: file_hash(path) for file, path in paths.items()}
    return EncoderFiles(EncoderIdentity(name, revision, hashes, _RULES), paths)
