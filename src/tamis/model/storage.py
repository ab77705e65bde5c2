"""The model file: a zip of one JSON document and safetensors arrays. See docs/model-format.md."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, get_args

import numpy as np
import safetensors.numpy

from tamis.data.files import AnyPath, replacing
from tamis.errors import TamisError, quoted
from tamis.features import strings
from tamis.features.settings import CustomFeatures, FeatureSettings, Field, Kind, sort_custom
from tamis.features.vocabulary import Lexicon, Vocabulary
from tamis.model.calibration import SLOPES
from tamis.model.classifier import Classifier, LabelSource
from tamis.model.decision import Decision, check_probability
from tamis.model.linear import FieldWeights, LinearModel, Spelling
from tamis.model.matrix import FieldColumns
from tamis.model.options import LEARNING
from tamis.model.targets import Form
from tamis.native.arrays import Array

if TYPE_CHECKING:
    from tamis.model.training import Model

FORMAT_VERSION = 1
_DESCRIPTION, _TERMS, _WEIGHTS = "model.json", "terms.safetensors", "weights.safetensors"
_MOST_UNPACKED_BYTES = 8 * 2**30
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, safetensors.SafetensorError),
    *(LookupError, TypeError, ValueError, AttributeError, OverflowError, OSError),
)


def save(classifier: Classifier, path: AnyPath) -> None:
    with replacing(path) as file:
        write(classifier, file)


def write(classifier: Classifier, file: BinaryIO) -> None:
    model, decision = classifier.model_, classifier.decision_
    terms: dict[str, Array] = {}
    weights: dict[str, Array] = {"biases": model.biases, "priors": model.priors}
    weights["fingerprints"] = classifier.fingerprints_
    parts: tuple[FieldColumns | FieldWeights, ...] = model.fields
    for place, part in enumerate(parts):
        terms |= _packed(part.vocabulary.lexicon, f"{place}.")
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
    head = None
    if not isinstance(model, LinearModel):
        head = type(model.head).__name__.lower()
        weights |= {f"head.{name}": array for name, array in model.head._asdict().items()}
        weights["scale"] = np.array([model.scale], np.float32)
    settings = {field.name: getattr(model.settings, field.name) for field in fields(model.settings)}
    parameters = classifier.get_params()
    del parameters["threads"], parameters["features"]
    parameters = {k: v for k, v in parameters.items() if v is not None or k not in LEARNING}
    if isinstance(parameters["class_weight"], Mapping):
        parameters["class_weight"] = list(parameters["class_weight"].items())
    description = {
        "format": "tamis",
        "version": FORMAT_VERSION,
        "parameters": parameters,
        "features": settings | {"functions": list(model.settings.functions)},
        "fields": [vars(part.field) for part in model.fields],
        "head": head,
        "decision": vars(decision) | {"class_type": decision.classes.dtype.name},
        "labels": vars(classifier.label_source_),
        "calibrated": classifier.calibrated_,
    }
    with zipfile.ZipFile(file, "w") as archive:
        # Dates are left at the zip epoch, so that equal models give equal files.
        text = json.dumps(description, indent=1, default=_plain)
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), text)
        archive.writestr(
            zipfile.ZipInfo(_TERMS), safetensors.numpy.save(terms), zipfile.ZIP_DEFLATED, 1
        )
        # Weights hardly shrink, and reading them would slow. The nodes of trees shrink a lot.
        packing = zipfile.ZIP_DEFLATED if head == "trees" else zipfile.ZIP_STORED
        weights = {name: np.ascontiguousarray(array) for name, array in weights.items()}
        archive.writestr(zipfile.ZipInfo(_WEIGHTS), safetensors.numpy.save(weights), packing, 1)


def load(path: AnyPath, features: CustomFeatures | None = None) -> Classifier:
    """Read a model file. `features` supplies the Python functions that it was trained with.

    The file holds data only, so loading it runs none of its content.
    """
    location = Path(path).expanduser()
    if not location.is_file():
        raise TamisError(
            f"There is no model file {path}. Check the name, or make one with tamis train."
        )
    _, supplied = sort_custom(features)
    with location.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _require(
                    sum(entry.file_size for entry in archive.infolist()) <= _MOST_UNPACKED_BYTES
                )
                description = json.loads(archive.read(_DESCRIPTION))
                _require(description["format"] == "tamis" and description["version"] >= 1)
                classifier = None
                if description["version"] <= FORMAT_VERSION:
                    arrays = safetensors.numpy.load(archive.read(_TERMS))
                    arrays |= safetensors.numpy.load(archive.read(_WEIGHTS))
                    classifier = _classifier(description, arrays)
                    needed = [str(name) for name in description["features"]["functions"]]
        except _DAMAGE:
            raise TamisError(
                f"{path} is damaged or is not a tamis model. "
                "Copy it again, or make one with tamis train."
            ) from None
    if classifier is None:
        raise TamisError(
            f"{path} has format version {description['version']}, which is newer than this tamis "
            f"reads ({FORMAT_VERSION}). Upgrade tamis."
        )
    if missing := [name for name in needed if name not in supplied]:
        raise TamisError(
            f"{path} was trained with the Python features {quoted(missing)}. "
            f'Load it in Python with tamis.load(path, features={{"{missing[0]}": function}}).'
        )
    settings = replace(
        classifier.model_.settings, functions={name: supplied[name] for name in needed}
    )
    classifier.model_ = replace(classifier.model_, settings=settings)
    own: dict[str, Any] = {**settings.patterns, **settings.functions}
    classifier.features = own or None
    return classifier


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else sorted(value)


def _packed(lexicon: Lexicon, prefix: str) -> dict[str, Array]:
    data, offsets = lexicon.terms
    sizes = np.diff(offsets)
    narrow = sizes.astype(np.min_scalar_type(sizes.max(initial=0)))
    return {f"{prefix}text": data[offsets[0] : offsets[-1]], f"{prefix}sizes": narrow}


def _classifier(description: dict[str, Any], arrays: dict[str, Array]) -> Classifier:
    """Kernels check no bounds, so every shape and size is checked here."""
    classifier = Classifier(**description["parameters"])
    if isinstance(classifier.class_weight, list):
        classifier.class_weight = dict(classifier.class_weight)
    if isinstance(classifier.char_ngrams, list):
        classifier.char_ngrams = tuple(classifier.char_ngrams)
    classifier.decision_ = _decision(description["decision"])
    classifier.model_ = _model(description, arrays, classifier.decision_)
    classifier.calibrated_, classifier.history_ = bool(description["calibrated"]), []
    classifier.fingerprints_ = prints = arrays["fingerprints"]
    _require(prints.dtype == np.uint64 and prints.ndim == 1)
    classifier.label_source_ = labels = LabelSource(**description["labels"])
    _require(isinstance(labels.column, str | None) and isinstance(labels.separator, str | None))
    _require(isinstance(labels.depth, int | None) and classifier.fields_ and classifier.name)
    return classifier


def _model(description: dict[str, Any], arrays: dict[str, Array], decision: Decision) -> "Model":
    two_way = decision.classes.size == 2 and not decision.multi_label
    outputs, head = decision.classes.size - two_way, description["head"]

    def numbers(name: str, *shape: int) -> Array:
        array = arrays[name]
        _require(array.dtype == np.float32 and array.shape == shape and np.isfinite(array).all())
        return array

    def lexicon(prefix: str) -> Lexicon:
        text, sizes = arrays[f"{prefix}text"], arrays[f"{prefix}sizes"]
        _require(text.dtype == np.uint8 and sizes.dtype in (np.uint8, np.uint16, np.uint32))
        _require(text.ndim == sizes.ndim == 1 and sizes.sum() == text.size)
        known = Lexicon(strings.from_bytes(text.tobytes(), sizes))
        _require(known.index.size == sizes.size)
        return known

    stored = description["features"]
    sizes = stored["char_ngrams"] and tuple(stored["char_ngrams"])
    settings = FeatureSettings(
        **stored
        | {"functions": {}, "stop_words": tuple(stored["stop_words"]), "char_ngrams": sizes}
    )
    _require(isinstance(settings.stem, str | None))
    parts: list[Any] = []
    for place, entry in enumerate(description["fields"]):
        field = Field(**entry)
        _require(isinstance(field.column, str) and field.kind in get_args(Kind))
        known, grams = lexicon(f"{place}."), None
        size = known.terms.size
        scales = numbers(f"{place}.scales", size), numbers(f"{place}.unknown_scales", 2)
        _require(all((scale > 0).all() for scale in scales))
        if f"{place}.spelling.text" in arrays:
            _require(field.kind == "text" and settings.char_ngrams is not None)
            grams = lexicon(f"{place}.spelling.")
        vocabulary = Vocabulary(known, *scales)
        if head is not None:
            scale, gram_scale = numbers(f"{place}.sizing", 2).tolist()
            parts.append(FieldColumns(field, vocabulary, scale, grams, gram_scale))
            continue
        spelling = None
        if grams is not None:
            shape = grams.terms.size, outputs
            spelling = Spelling(grams, numbers(f"{place}.spelling.weights", *shape))
        weights = numbers(f"{place}.weights", size, outputs)
        parts.append(FieldWeights(field, vocabulary, weights, spelling))
    shared = settings, tuple(parts), numbers("biases", outputs), numbers("priors", outputs)
    if head is None:
        return LinearModel(*shared)

    from tamis.model.nonlinear import HEADS, NonlinearModel

    scorer = HEADS[head](*(arrays[f"head.{name}"] for name in HEADS[head]._fields))
    exclusive = outputs > 1 and not decision.multi_label
    model = NonlinearModel(*shared, scorer, exclusive, numbers("scale", 1).item())
    _require(scorer.is_sound(model.layout.width, outputs))
    return model


def _decision(stored: dict[str, Any]) -> Decision:
    classes = np.array(stored["classes"], np.dtype(stored["class_type"]))
    form, positive, threshold = stored["form"], stored["positive"], stored["threshold"]
    weights = stored["class_weights"] and np.array(stored["class_weights"], np.float64)
    _require(form in get_args(Form) and classes.ndim == 1 and classes.size > (form == "single"))
    _require(weights is None or weights.shape == classes.shape)
    _require(positive is None or (type(positive) is int and 0 <= positive < classes.size))
    if threshold is not None:
        check_probability("threshold", threshold)
        _require(positive is not None or form != "single")
    slopes = None if stored["slopes"] is None else np.array(stored["slopes"], np.float64)
    if slopes is not None:
        _require(form == "single" and classes.size > 2 and slopes.shape == (SLOPES,))
        _require(np.isfinite(slopes).all() and slopes.min() > 0)
    return Decision(classes, form, weights, positive, threshold, slopes)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the model file breaks a rule of its format")
