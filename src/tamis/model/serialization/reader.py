"""Read a model file, trusting nothing in it. See docs/reference/model-format.md."""

import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import safetensors.numpy

from tamis.data.files import AnyPath
from tamis.data.limits import check_compression_ratio
from tamis.errors import TamisError, quoted
from tamis.features import strings
from tamis.features.document_frequency import MIN_READABLE_ROWS
from tamis.features.ngrams import hash_strings
from tamis.features.settings import (
    CustomFeatures,
    FeatureSettings,
    Field,
    FieldKind,
    split_custom_features,
)
from tamis.features.vocabulary import Lexicon, Vocabulary
from tamis.model.calibration import SLOPES
from tamis.model.config import ModelConfig
from tamis.model.decision import Decision, check_probability
from tamis.model.feature_layout import FieldColumns
from tamis.model.fitted import FittedModel
from tamis.model.linear import FieldWeights, LinearModel, SeenRows, Spelling
from tamis.model.serialization.writer import (
    BUNDLE,
    DESCRIPTION,
    FORMAT_VERSION,
    MEANING,
    TERMS,
    WEIGHTS,
)
from tamis.model.targets import Form, LabelSource
from tamis.native.arrays import Array

if TYPE_CHECKING:
    from tamis.encoders.files import EncoderFiles, EncoderIdentity
    from tamis.model.scorer import Scorer

_MOST_UNPACKED_BYTES = 8 * 2**30
_FASTTEXT = (793_712_314).to_bytes(4, "little")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    safetensors.SafetensorError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    OSError,
)


def read_model(
    path: AnyPath, features: CustomFeatures | None = None, encoder: AnyPath | None = None
) -> FittedModel:
    """Read a model file. `features` supplies the Python functions that it was trained with.

    A semantic model's encoder is downloaded unless it is bundled, cached, or in the folder
    `encoder`.

    The file holds data only, so loading it runs none of its content.
    """
    location = Path(path).expanduser()
    if not location.is_file():
        raise TamisError(
            f"There is no model file {path}. Check the name, or make one with tamis train."
        )
    _, supplied = split_custom_features(features)
    with location.open("rb") as file:
        if file.read(4) == _FASTTEXT:
            raise TamisError(
                f"{path} is one of fastText's own models, which tamis cannot read. Retrain on the "
                "same lines: tamis fasttext supervised -input train.txt -output model"
            )
        try:
            with zipfile.ZipFile(file) as archive:
                unpacked = sum(entry.file_size for entry in archive.infolist())
                check_compression_ratio(location.stat().st_size, unpacked, str(path))
                _require(unpacked <= _MOST_UNPACKED_BYTES)
                description = json.loads(archive.read(DESCRIPTION))
                _require(description["format"] == "tamis" and description["version"] >= 1)
                classifier = None
                if description["version"] <= FORMAT_VERSION:
                    arrays = safetensors.numpy.load(archive.read(TERMS))
                    arrays |= safetensors.numpy.load(archive.read(WEIGHTS))
                    classifier = _classifier(description, arrays)
                    stored = "encoder" in description and _stored_encoder(description, archive)
                    needed = [str(name) for name in description["features"]["functions"]]
        except _DAMAGE:
            raise _damaged(path) from None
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
        classifier.scorer.settings, functions={name: supplied[name] for name in needed}
    )
    scorer = replace(classifier.scorer, settings=settings)
    if encoder is not None and not stored:
        raise TamisError(f"{path} has no encoder. Leave out --encoder.")
    if stored:
        scorer = _with_meaning(scorer, arrays, stored, encoder, path)
    own: dict[str, Any] = {**settings.patterns, **settings.functions}
    config = classifier.config.with_params(features=own) if own else classifier.config
    return replace(classifier, config=config, scorer=scorer)


def _classifier(description: dict[str, Any], arrays: dict[str, Array]) -> FittedModel:
    """Kernels check no bounds, so every shape and size is checked here."""
    params = description["parameters"]
    for name in ("class_weight", "descriptions"):
        if isinstance(params.get(name), list):
            params[name] = dict(params[name])
    if isinstance(params.get("char_ngrams"), list):
        params["char_ngrams"] = tuple(params["char_ngrams"])
    decision = _decision(description["decision"])
    prints = arrays["fingerprints"]
    _require(prints.dtype == np.uint64 and prints.ndim == 1)
    labels = LabelSource(**description["labels"])
    classifier = FittedModel(
        ModelConfig.of(**params),
        _model(description, arrays, decision),
        decision,
        prints,
        bool(description["calibrated"]),
        labels,
    )
    _require(isinstance(labels.column, str | None) and isinstance(labels.separator, str | None))
    _require(isinstance(labels.depth, int | None) and classifier.fields and classifier.name)
    _require(all(isinstance(one, str | None) for one in (labels.prefix, labels.joiner)))
    _require(labels.brackets in (None, "[]", "{}", "()") and isinstance(labels.names, list | None))
    _require(isinstance(labels.indicators, dict | None) and isinstance(labels.marks, list | None))
    _require(isinstance(labels.slots, list | None))
    format_value = [
        *(labels.names or ()),
        *(labels.slots or ()),
        *(labels.indicators or {}).values(),
    ]
    _require(all(isinstance(one, str) for one in format_value))
    yes, no = labels.marks or (1, 0)
    as_text = isinstance(yes, str) and isinstance(no, str | None)
    _require(as_text or ((yes, no) == (1, 0) and type(yes) is type(no)))
    _require(labels.lines is None or (type(labels.lines) is int and 0 <= labels.lines < 2**63))
    named = {field.column for field in classifier.fields}
    _require(all(part.field.column in named for part in classifier.scorer.fields))
    counts = labels.counts or [0] * classifier.classes.size
    _require(len(counts) == classifier.classes.size and all(type(one) is int for one in counts))
    return classifier


def _model(description: dict[str, Any], arrays: dict[str, Array], decision: Decision) -> "Scorer":
    is_binary = decision.classes.size == 2 and not decision.multi_label
    outputs, head = decision.classes.size - is_binary, description["head"]

    def numbers(name: str, *shape: int) -> Array:
        array = arrays[name]
        if array.dtype == np.int8 and array.shape == shape and name.endswith("weights"):
            with np.errstate(over="ignore"):
                array = array * numbers(f"{name}.steps", outputs)
        _require(array.dtype == np.float32 and array.shape == shape and np.isfinite(array).all())
        return array

    def lexicon(prefix: str) -> Lexicon:
        return _lexicon(arrays, prefix, description["version"])

    stored = description["features"]
    sizes = tuple(stored["char_ngrams"]) if stored["char_ngrams"] else None
    settings = FeatureSettings(
        **stored
        | {"functions": {}, "stop_words": tuple(stored["stop_words"]), "char_ngrams": sizes}
    )
    _require(isinstance(settings.stem, str | None) and settings.keep_case in (True, False))
    parts: list[Any] = []
    for place, entry in enumerate(description["fields"]):
        field = Field(**entry)
        _require(isinstance(field.column, str) and field.kind in get_args(FieldKind))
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
        seen = None
        if (keys := arrays.get("seen.keys")) is not None:
            _require(keys.dtype == np.uint64 and keys.ndim == 1 and keys.size)
            seen = SeenRows(keys, numbers("seen.centre", outputs), numbers("seen.scale", 1).item())
        return LinearModel(*shared, quantised="0.weights.steps" in arrays, seen=seen)

    from tamis.model.nonlinear import HEADS, NonlinearModel

    scorer = HEADS[head](*(arrays[f"head.{name}"] for name in HEADS[head]._fields))
    exclusive = outputs > 1 and not decision.multi_label
    model = NonlinearModel(*shared, scorer, exclusive, numbers("scale", 1).item())
    _require(scorer.is_sound(model.layout.width, outputs))
    return model


def _lexicon(arrays: dict[str, Array], prefix: str, version: int) -> Lexicon:
    text, sizes = arrays[f"{prefix}text"], arrays[f"{prefix}sizes"]
    _require(text.dtype == np.uint8 and sizes.dtype in (np.uint8, np.uint16, np.uint32))
    _require(text.ndim == sizes.ndim == 1 and sizes.sum() == text.size)
    terms = strings.from_bytes(text.tobytes(), sizes)
    known = Lexicon(terms)
    if version >= 3:
        high, low = arrays[f"{prefix}hashes.high"], arrays[f"{prefix}hashes.low"]
        _require(high.dtype == np.uint8 and high.shape == (2, low.size))
        _require(low.dtype == np.uint16 and low.ndim == 1)
        gaps = high[1].astype(np.uint32) << 8 | high[0]
        hashes = gaps.cumsum(dtype=np.uint32) << 16 | low
        counts = np.zeros(hashes.size, np.uint8)
        if not prefix.endswith("spelling."):
            counts = arrays[f"{prefix}row_counts"]
        _require(counts.dtype == np.uint8 and counts.shape == hashes.shape)
        _require(counts.max(initial=0) <= MIN_READABLE_ROWS and sizes.all())
        if (occurrences := arrays.get(f"{prefix}occurrences")) is not None:
            _require(occurrences.dtype == np.uint32 and occurrences.shape == sizes.shape)
            occurrences = np.pad(occurrences, (0, hashes.size))
        known = Lexicon(
            strings.append_empty(terms, hashes.size),
            np.append(np.full(terms.size, MIN_READABLE_ROWS, np.uint8), counts),
            np.append(hash_strings(terms).astype(np.uint32), hashes),
            occurrences,
        )
    _require(known.index.size == known.terms.size)
    return known


def _stored_encoder(
    description: dict[str, Any], archive: zipfile.ZipFile
) -> "EncoderFiles | EncoderIdentity":
    from tamis.encoders.files import KNOWN_FILES, TUNED_GRAPH, EncoderIdentity, from_bundle

    identity = EncoderIdentity(**description["encoder"])
    _require(description["head"] is None and identity.hashes.keys() <= {*KNOWN_FILES, TUNED_GRAPH})
    _require(isinstance(identity.name, str) and isinstance(identity.revision, str | None))
    if not any(name.startswith(BUNDLE) for name in archive.namelist()):
        return identity
    files = from_bundle(identity, {name: archive.read(BUNDLE + name) for name in identity.hashes})
    _require(files is not None)
    return files or identity


def _with_meaning(
    words: Any,
    arrays: dict[str, Array],
    stored: "EncoderFiles | EncoderIdentity",
    place: AnyPath | None,
    path: AnyPath,
) -> "Scorer":
    from tamis.encoders.encoder import open_encoder
    from tamis.encoders.files import EncoderFiles, find_pinned_files
    from tamis.model.semantic import SemanticModel

    files = stored if isinstance(stored, EncoderFiles) else find_pinned_files(stored, place)
    width = open_encoder(files).width * sum(part.field.kind == "text" for part in words.fields)
    tables = [arrays.get(f"meaning.{name}", np.empty(0)) for name in MEANING]
    rows, outputs = tables[0].size // max(width, 1), words.biases.size
    cls_vectors = tables[2].size > width * outputs and width == open_encoder(files).width
    shapes = (rows, width), (rows, outputs), (width * (1 + cls_vectors), outputs)
    if not width or any(
        t.shape != s or not np.isfinite(t).all() for t, s in zip(tables, shapes, strict=True)
    ):
        raise _damaged(path)
    return SemanticModel(words.settings, words.fields, words.biases, words.priors, files, *tables)


def _damaged(path: AnyPath) -> TamisError:
    return TamisError(
        f"{path} is damaged or is not a tamis model. Copy it again, or make one with tamis train."
    )


def _decision(stored: dict[str, Any]) -> Decision:
    classes = np.array(stored["classes"], np.dtype(stored["class_type"]))
    form, positive, threshold = stored["form"], stored["positive"], stored["threshold"]
    weights = stored["class_weights"] and np.array(stored["class_weights"], np.float64)
    _require(form in get_args(Form) and classes.ndim == 1 and classes.size > (form == "single"))
    kinds = set(map(type, classes.tolist()))
    _require(len(kinds) == 1 and kinds <= {str, int, bool, float})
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
