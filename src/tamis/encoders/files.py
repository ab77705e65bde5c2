"""Find an encoder's files: in a folder, on the Hugging Face Hub, or bundled in a model file."""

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
# The default encoder is an ONNX export of this model, which fine-tuning needs.
_DEFAULT_ENCODER_SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
_ALIASES = {
    "minilm": DEFAULT_ENCODER,
    "multilingual": MULTILINGUAL_ENCODER,
    "large": "sentence-transformers/all-mpnet-base-v2",
}
SHORT_NAMES = _ALIASES | {name.partition("/")[2].lower(): name for name in _ALIASES.values()}

TUNED_GRAPH = "tuned.onnx"
"""A fine-tuned graph from `build_graph`, in place of weights. Only a model file has one."""
POOLING_CONFIG = "1_Pooling/config.json"
PROMPTS_CONFIG = "config_sentence_transformers.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
MODULE_CONFIGS = tuple(
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
"""The first that exists counts. All but "bert" are from early versions of sentence-transformers."""
_REQUIRED_FILES = ("config.json", "tokenizer.json")
_OPTIONAL_FILES = (
    "modules.json",
    POOLING_CONFIG,
    PROMPTS_CONFIG,
    TOKENIZER_CONFIG,
    *MODULE_CONFIGS,
)
# In order of preference.
_WEIGHT_FILES = ("model.safetensors", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_DEFAULT_ENCODER_FILES = (*_REQUIRED_FILES, "onnx/model_quantized.onnx")
KNOWN_FILES = (*_REQUIRED_FILES, *_OPTIONAL_FILES, *_WEIGHT_FILES)
_CURRENT_RULES = 2


@dataclass(frozen=True)
class EncoderIdentity:
    """What a model file records about its encoder, so as to find exactly the same files again."""

    name: str
    """A name on the hub, or the path of a folder."""
    revision: str | None
    """The hub's commit. None for a folder."""
    hashes: dict[str, str]
    """The SHA-256 of each file."""
    rules: int = 1
    """The version of the rules in `read_usage`, so that a saved model keeps its embeddings.

    Version 1 read only the window, the prefix and one of four pooling modes.
    """

    def __post_init__(self) -> None:
        if self.rules not in (1, _CURRENT_RULES):
            raise ValueError("unknown rules")

    @property
    def digest(self) -> str:
        """One hash of all the files."""
        return hashlib.sha256(json.dumps(self.hashes, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class EncoderFiles:
    """An encoder's files by name, each on disk or in memory."""

    identity: EncoderIdentity
    contents: Mapping[str, Path | bytes]

    def __reduce__(self) -> Any:
        """Pickle the files' contents, since the copy may go to a machine that lacks the paths."""
        return EncoderFiles, (self.identity, {name: self.read(name) for name in self.contents})

    def read(self, name: str) -> bytes:
        """Return a file's content."""
        content = self.contents[name]
        return content if isinstance(content, bytes) else content.read_bytes()

    def read_json(self, name: str) -> Any:
        """Parse a JSON file, or return an empty dict if there is no such file."""
        return json.loads(self.read(name)) if name in self.contents else {}

    @property
    def weights_name(self) -> str:
        """The name of the file that holds the weights."""
        return next(name for name in (TUNED_GRAPH, *_WEIGHT_FILES) if name in self.contents)


def find_files(
    name: str | PathLike[str] | None, *, to_tune: bool = False, pools: bool = True
) -> EncoderFiles:
    """Find an encoder, downloading it if necessary. What was downloaded before needs no network.

    Args:
        name: A short name, a name on the hub, a folder, or None for the default encoder.
        to_tune: Replace the default encoder, which is an ONNX export, with its trainable source.
        pools: Whether the model pools its tokens. A cross-encoder does not, and so needs none of
            sentence-transformers' config files.
    """
    name = DEFAULT_ENCODER if name is None else str(name)
    folder = Path(name).expanduser()
    if name != DEFAULT_ENCODER and folder.is_dir():
        present = [file for file in KNOWN_FILES if (folder / file).is_file()]
        paths = {file: folder / file for file in _select_files(present, name)}
        return _from_paths(str(folder.resolve()), None, paths)
    name = SHORT_NAMES.get(name.lower(), name)
    if to_tune and name == DEFAULT_ENCODER:
        name = _DEFAULT_ENCODER_SOURCE
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise TamisError(
            f"There is no encoder folder {name}. Give a folder, a name on the Hugging Face Hub, "
            "multilingual or large."
        )
    with _report_hub_errors(name):
        snapshot = Snapshot(name, None)
        paths = {file: snapshot.fetch(file) for file in _list_hub_files(snapshot, pools)}
        return _from_paths(name, snapshot.revision, paths)


def find_pinned_files(
    identity: EncoderIdentity, location: str | PathLike[str] | None = None
) -> EncoderFiles:
    """Find exactly the files that a model was trained with, at `location` or where they were."""
    if location is not None or identity.revision is None:
        files = find_files(identity.name if location is None else location)
    else:
        with _report_hub_errors(identity.name):
            snapshot = Snapshot(identity.name, identity.revision)
            paths = {file: snapshot.fetch(file, sha) for file, sha in identity.hashes.items()}
        files = _from_paths(identity.name, identity.revision, paths)
    if not identity.hashes.items() <= files.identity.hashes.items():
        raise TamisError(
            f"The files of {files.identity.name} are not those that this model was trained with. "
            "Name a folder with those by --encoder, or train again."
        )
    # Keep the original name, since the pooling and prefix can depend on it. Leave out any config
    # files that the model was trained without.
    return EncoderFiles(identity, {file: files.contents[file] for file in identity.hashes})


def from_contents(name: str, contents: dict[str, bytes]) -> EncoderFiles:
    """Make an encoder's files from their contents in memory."""
    hashes = {file: hashlib.sha256(content).hexdigest() for file, content in contents.items()}
    return EncoderFiles(EncoderIdentity(name, None, hashes, _CURRENT_RULES), contents)


def from_bundle(identity: EncoderIdentity, contents: dict[str, bytes]) -> EncoderFiles | None:
    """Return the files bundled in a model, or None if their hashes are not those of `identity`."""
    hashes = from_contents(identity.name, contents).identity.hashes
    return EncoderFiles(identity, contents) if hashes == identity.hashes else None


def _from_paths(name: str, revision: str | None, paths: dict[str, Path]) -> EncoderFiles:
    hashes = {file: file_hash(path) for file, path in paths.items()}
    return EncoderFiles(EncoderIdentity(name, revision, hashes, _CURRENT_RULES), paths)


def _select_files(present: list[str], name: str) -> list[str]:
    """Check that the required files are present, and keep only the preferred file of weights."""
    weights = [file for file in _WEIGHT_FILES if file in present][:1]
    missing = [file for file in _REQUIRED_FILES if file not in present]
    if not weights:
        missing.append("model.safetensors or model.onnx")
    if missing:
        raise TamisError(f"The encoder {name} has no {quoted(missing)}. Choose one that has.")
    return [file for file in present if file not in _WEIGHT_FILES] + weights


def _list_hub_files(snapshot: Snapshot, pools: bool) -> list[str]:
    if snapshot.name == DEFAULT_ENCODER:
        return list(_DEFAULT_ENCODER_FILES)
    present = list(filter(snapshot.has, _REQUIRED_FILES))
    present += islice(filter(snapshot.has, _WEIGHT_FILES), 1)
    files = _select_files(present, snapshot.name)
    return files + _list_config_files(snapshot) if pools else files


def _list_config_files(snapshot: Snapshot) -> list[str]:
    """List the repository's files that `read_usage` needs, whether or not they are cached."""
    try:
        has_modules = snapshot.has("modules.json")
    except Exception as error:
        raise TamisError(
            f"The copy of {snapshot.name} on this machine may be incomplete, and the hub could not "
            f"be asked for its pooling and window ({type(error).__name__}). Connect once. If it is "
            f"not a sentence-transformers model, you can give --encoder {snapshot.folder}."
        ) from None
    module: dict[str, Any] = {}
    present: list[str] = []
    if has_modules:
        present += filter(snapshot.has, ["modules.json", POOLING_CONFIG])
        if module_config := next(filter(snapshot.has, MODULE_CONFIGS), None):
            present.append(module_config)
            module = json.loads(snapshot.fetch(module_config).read_bytes())
    # Offline, trust the cache: a library that fetched the files above would have fetched this too.
    with suppress(Exception):
        present += filter(snapshot.has, [PROMPTS_CONFIG if has_modules else POOLING_CONFIG])
    if not module.get("max_seq_length"):
        present += filter(snapshot.has, [TOKENIZER_CONFIG])
    return present


@contextmanager
def _report_hub_errors(name: str) -> Iterator[None]:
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
