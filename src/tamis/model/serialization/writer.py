"""Write a model file: a zip of one JSON document and safetensors arrays."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import safetensors.numpy

from tamis.data.files import AnyPath, atomic_write
from tamis.features.vocabulary import Lexicon
from tamis.model.config import DEFAULT_PARAMS, ModelConfig
from tamis.model.feature_layout import FieldColumns
from tamis.model.fitted import FittedModel
from tamis.model.linear import FieldWeights, LinearModel
from tamis.native.arrays import Array, Float32s

if TYPE_CHECKING:
    from tamis.encoders.files import EncoderFiles

FORMAT_VERSION = 3
_LARGEST_STEP = 127
# The format fixes these keys of "parameters", and their order.
_ALWAYS_STORED = (
    "preset",
    "learner",
    "seed",
    "text",
    "category",
    "url",
    "class_weight",
    "positive",
    "threshold",
    "ngrams",
    "char_ngrams",
    "values",
    "keep_case",
    "stem",
    "stop_words",
    "min_rows",
    "edges",
    "encoder",
    "descriptions",
)
# These belong to one machine or one process. The patterns of `features` are stored elsewhere.
_NEVER_STORED = ("threads", "features", "wordnet")
# Keeps the bare name of a folder from being taken for a name on the hub.
_HERE = "./"
DESCRIPTION, TERMS, WEIGHTS = "model.json", "terms.safetensors", "weights.safetensors"
BUNDLE, MEANING = "encoder/", ("known", "coefficients", "directions")


def save(classifier: FittedModel, path: AnyPath, *, bundle: bool = False) -> None:
    with atomic_write(path) as file:
        write(classifier, file, bundle=bundle)


def write(classifier: FittedModel, file: BinaryIO, *, bundle: bool = False) -> None:
    copies = classifier.config.options.augment
    model, decision = classifier.scorer.concealed(copies), classifier.decision
    terms: dict[str, Array] = {}
    weights: dict[str, Array] = {"biases": model.biases, "priors": model.priors}
    weights["fingerprints"] = classifier.fingerprints
    parts: tuple[FieldColumns | FieldWeights, ...] = model.fields
    for place, part in enumerate(parts):
        terms |= _packed(part.vocabulary.lexicon, f"{place}.")
        terms[f"{place}.row_counts"] = _row_counts(part.vocabulary.lexicon)
        terms[f"{place}.scales"] = part.vocabulary.scales
        terms[f"{place}.unknown_scales"] = part.vocabulary.unknown_scales
        if isinstance(part, FieldColumns):
            terms |= _packed(part.grams, f"{place}.spelling.") if part.grams else {}
            weights[f"{place}.sizing"] = np.array([part.scale, part.gram_scale], np.float32)
            continue
        weights[f"{place}.weights"] = part.weights
        if part.spelling is not None:
            terms |= _packed(part.spelling.lexicon, f"{place}.spelling.")
            weights[f"{place}.spelling.weights"] = part.spelling.weights
    # These are random, and deflating them would take most of the time of saving.
    weights |= {name: terms.pop(name) for name in list(terms) if name.endswith("hashes.low")}
    small = isinstance(model, LinearModel) and model.quantised
    for name in [name for name in weights if small and name.endswith("weights")]:
        weights[name], weights[f"{name}.steps"] = quantised(weights[name])
    if isinstance(model, LinearModel) and model.seen is not None:
        weights["seen.keys"], weights["seen.centre"] = model.seen.keys, model.seen.centre
        weights["seen.scale"] = np.array([model.seen.scale], np.float32)
    head = None
    if not isinstance(model, LinearModel):
        head = type(model.head).__name__.lower()
        weights |= {f"head.{name}": array for name, array in model.head._asdict().items()}
        weights["scale"] = np.array([model.scale], np.float32)
    encoder: EncoderFiles | None = getattr(model, "encoder", None)
    weights |= {f"meaning.{name}": getattr(model, name) for name in MEANING if encoder}
    settings = {field.name: getattr(model.settings, field.name) for field in fields(model.settings)}
    parameters = _stored_parameters(classifier.config)
    parameters |= {k: list(v.items()) for k, v in parameters.items() if isinstance(v, Mapping)}
    parameters["encoder"] = parameters["encoder"] and str(parameters["encoder"])
    identity = encoder and encoder.identity
    if encoder and identity:
        # A fine-tuned encoder exists nowhere else, and one whose path was cut cannot be found.
        bundle = bundle or classifier.config.preset.finetunes or identity.name.startswith(_HERE)
        if Path(identity.name).is_absolute() or identity.name.startswith("~"):
            cut = _last_part if bundle and not _needs_path(encoder) else _without_home
            identity = replace(identity, name=cut(identity.name))
            parameters["encoder"] = parameters["encoder"] and cut(parameters["encoder"])
    description = {
        "format": "tamis",
        "version": FORMAT_VERSION,
        "parameters": parameters,
        "features": settings | {"functions": list(model.settings.functions)},
        "fields": [vars(part.field) for part in model.fields],
        "head": head,
        **({"encoder": vars(identity)} if identity else {}),
        "decision": vars(decision) | {"class_type": decision.classes.dtype.name},
        "labels": vars(classifier.label_source),
        "calibrated": classifier.calibrated,
    }
    with zipfile.ZipFile(file, "w") as archive:
        # Dates are left at the zip epoch, so that equal models give equal files.
        level = 6 if small else 1
        text = json.dumps(description, indent=1, default=_plain)
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), text, zipfile.ZIP_DEFLATED)
        archive.writestr(
            zipfile.ZipInfo(TERMS), safetensors.numpy.save(terms), zipfile.ZIP_DEFLATED, level
        )
        # Weights hardly shrink, and reading them would slow. The nodes of trees shrink a lot.
        packing = zipfile.ZIP_DEFLATED if head == "trees" or small else zipfile.ZIP_STORED
        weights = {name: np.ascontiguousarray(array) for name, array in weights.items()}
        archive.writestr(zipfile.ZipInfo(WEIGHTS), safetensors.numpy.save(weights), packing, level)
        if encoder and bundle:
            for name in sorted(encoder.contents):
                archive.writestr(zipfile.ZipInfo(BUNDLE + name), encoder.read(name))


def _stored_parameters(config: ModelConfig) -> dict[str, Any]:
    """Return the parameters as the file keeps them. Optional ones are left out at their default."""
    stored = {name: config.params[name] for name in _ALWAYS_STORED}
    for name, default in DEFAULT_PARAMS.items():
        if name not in (*stored, *_NEVER_STORED) and config.params[name] != default:
            stored[name] = config.params[name]
    return stored


def quantised(weights: Float32s) -> tuple[Array, Float32s]:
    """Bytes, and the step of each output. Those two multiplied come back to the same two."""
    largest = np.maximum(np.abs(weights).max(axis=0, initial=0), 1e-20)
    # With few bits in a step, its multiples are exact.
    fraction, power = np.frexp(largest / np.float32(_LARGEST_STEP))
    steps = np.ldexp(np.rint(fraction * 1024), power - 10).astype(np.float32)
    return np.rint(weights / steps).astype(np.int8), steps


def _needs_path(encoder: "EncoderFiles") -> bool:
    """Whether its pooling, prefix or window follows from the name of a folder above its own."""
    from tamis.encoders.config import read_usage

    identity = replace(encoder.identity, name=_last_part(encoder.identity.name))
    return read_usage(replace(encoder, identity=identity)) != read_usage(encoder)


def _last_part(name: str) -> str:
    return _HERE + Path(name).name


def _without_home(name: str) -> str:
    """The path of a home folder holds the name of its user."""
    path, home = Path(name), Path.home()
    for start in (home, home.resolve()):
        if start != start.parent and path.is_relative_to(start):
            return ("~" / path.relative_to(start)).as_posix()
    return name


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else sorted(value)


def _packed(lexicon: Lexicon, prefix: str) -> dict[str, Array]:
    """Of a concealed lexicon. The high halves of sorted hashes deflate well as gaps."""
    data, offsets = lexicon.terms
    sizes = np.diff(offsets)
    sizes = sizes[sizes > 0]
    hashes = lexicon.hashes[sizes.size :]
    gaps: Array = np.diff((hashes >> 16).astype(np.uint16), prepend=np.uint16(0))
    arrays = {
        f"{prefix}text": data[: offsets[-1]],
        f"{prefix}sizes": sizes.astype(np.min_scalar_type(sizes.max(initial=0))),
        f"{prefix}hashes.high": np.stack([gaps, gaps >> 8]).astype(np.uint8),
        f"{prefix}hashes.low": hashes.astype(np.uint16),
    }
    if lexicon.occurrences is not None:
        arrays[f"{prefix}occurrences"] = lexicon.occurrences[: sizes.size]
    return arrays


def _row_counts(lexicon: Lexicon) -> Array:
    """Those of the hashed terms, from which `partial_fit` counts on."""
    assert lexicon.row_counts is not None
    return lexicon.row_counts[np.count_nonzero(np.diff(lexicon.terms.offsets)) :]
