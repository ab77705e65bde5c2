"""An encoder's files: in a folder, from the Hugging Face Hub, or inside a model file."""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from tamis.errors import TamisError, quoted

DEFAULT = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
TUNED = "tuned.onnx"
"""A graph of `build_graph`, in place of weights. Only a model file has one."""
_OFFERED = {
    "minilm": DEFAULT,
    "multilingual": MULTILINGUAL,
    "large": "sentence-transformers/all-mpnet-base-v2",
}
SHORT_NAMES = _OFFERED | {name.partition("/")[2].lower(): name for name in _OFFERED.values()}
_NEEDED = ("config.json", "tokenizer.json")
_OPTIONAL = (
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
_WEIGHTS = ("model.safetensors", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_DEFAULT_FILES = (*_NEEDED, "onnx/model_quantized.onnx")
KNOWN_FILES = (*_NEEDED, *_OPTIONAL, *_WEIGHTS)


@dataclass(frozen=True)
class Identity:
    """What a model file keeps, to find the very same files again."""

    name: str
    """A name on the hub, or the path of a folder."""
    revision: str | None
    """The hub's commit. None for a folder."""
    hashes: dict[str, str]
    """The SHA-256 of each file."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.hashes, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Files:
    identity: Identity
    contents: Mapping[str, Path | bytes]

    def __reduce__(self) -> Any:
        """A copy may go to a machine on which these paths mean nothing."""
        return Files, (self.identity, {name: self.read(name) for name in self.contents})

    def read(self, name: str) -> bytes:
        content = self.contents[name]
        return content if isinstance(content, bytes) else content.read_bytes()

    def settings(self, name: str) -> Any:
        """A JSON file, or an empty object if there is none."""
        return json.loads(self.read(name)) if name in self.contents else {}

    @property
    def weights(self) -> str:
        return next(name for name in (TUNED, *_WEIGHTS) if name in self.contents)


def find_files(name: str | PathLike[str] | None, *, to_tune: bool = False) -> Files:
    """A short name, a name on the hub, or a folder. What was downloaded before needs no network.

    The default encoder is an export. With `to_tune`, it is the model that that was made from.
    """
    name = DEFAULT if name is None else str(name)
    folder = Path(name).expanduser()
    if name != DEFAULT and folder.is_dir():
        present = [file for file in KNOWN_FILES if (folder / file).is_file()]
        return _hashed(str(folder.resolve()), None, {f: folder / f for f in _chosen(present, name)})
    name = SHORT_NAMES.get(name.lower(), name)
    name = _DEFAULT_SOURCE if to_tune and name == DEFAULT else name
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise TamisError(
            f"There is no encoder folder {name}. Give a folder, a name on the Hugging Face Hub, "
            "multilingual or large."
        )
    paths = _from_hub(name, None, list(_DEFAULT_FILES) if name == DEFAULT else None)
    return _hashed(name, paths["config.json"].parent.name, paths)


def find_again(identity: Identity, place: str | PathLike[str] | None = None) -> Files:
    """The files that a model was trained with, from where they were or else from `place`."""
    if place is not None or identity.revision is None:
        found = find_files(identity.name if place is None else place)
    else:
        paths = _from_hub(identity.name, identity.revision, list(identity.hashes))
        found = _hashed(identity.name, identity.revision, paths)
    if found.identity.hashes != identity.hashes:
        raise TamisError(
            f"The files of {found.identity.name} are not those that this model was trained with. "
            "Name a folder with those by --encoder, or train again."
        )
    # The name stays, since pooling and prefix can follow from it.
    return Files(identity, found.contents)


def from_contents(name: str, contents: dict[str, bytes]) -> Files:
    hashes = {file: hashlib.sha256(content).hexdigest() for file, content in contents.items()}
    return Files(Identity(name, None, hashes), contents)


def from_bundle(identity: Identity, contents: dict[str, bytes]) -> Files | None:
    """None unless the contents are those of `identity`."""
    hashes = from_contents(identity.name, contents).identity.hashes
    return Files(identity, contents) if hashes == identity.hashes else None


def _chosen(present: list[str], name: str) -> list[str]:
    weights = [file for file in _WEIGHTS if file in present][:1]
    missing = [file for file in _NEEDED if file not in present]
    if missing := missing + ([] if weights else ["model.safetensors or model.onnx"]):
        raise TamisError(f"The encoder {name} has no {quoted(missing)}. Choose one that has.")
    return [file for file in present if file not in _WEIGHTS] + weights


def _from_hub(name: str, revision: str | None, wanted: list[str] | None) -> dict[str, Path]:
    try:
        return _cached_or_fetched(name, revision, wanted)
    except TamisError:
        raise
    except Exception as error:
        # The hub's client raises its own errors, those of its HTTP library and those of the system.
        raise TamisError(
            f"The encoder {name} could not be downloaded ({type(error).__name__}). Check the name "
            "and the network. Offline, give --encoder FOLDER, use a model saved with --bundle, or "
            "use --preset balanced."
        ) from None


def _cached_or_fetched(
    name: str, revision: str | None, wanted: list[str] | None
) -> dict[str, Path]:
    import huggingface_hub as hub

    known = {
        f: hub.try_to_load_from_cache(name, f, revision=revision) for f in wanted or KNOWN_FILES
    }
    paths = {file: Path(path) for file, path in known.items() if isinstance(path, str)}
    # The weights are fetched last, so with those the rest is there too.
    if wanted is None and paths.keys() & _WEIGHTS and paths.keys() >= set(_NEEDED):
        wanted = _chosen(list(paths), name)
    if wanted is not None and paths.keys() >= set(wanted):
        return {file: paths[file] for file in wanted}
    logging.getLogger("tamis").warning("Downloading the encoder %s. This happens once.", name)
    if wanted is None:
        listed = hub.list_repo_files(name, revision=revision)
        wanted = _chosen([file for file in KNOWN_FILES if file in listed], name)
    return {file: Path(hub.hf_hub_download(name, file, revision=revision)) for file in wanted}


def _hashed(name: str, revision: str | None, paths: dict[str, Path]) -> Files:
    stats = {file: path.stat() for file, path in paths.items()}
    hashes = {f: _hash(paths[f], stat.st_size, stat.st_mtime_ns) for f, stat in stats.items()}
    return Files(Identity(name, revision, hashes), paths)


@functools.lru_cache(64)
def _hash(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
