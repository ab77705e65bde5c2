"""`Classifier`: a scikit-learn estimator that does not need scikit-learn to be imported."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from tamis.errors import TamisError
from tamis.features.counts import Corpus
from tamis.features.documents import Documents, count_documents
from tamis.features.settings import CustomFeatures, FeatureSettings, Field, Values
from tamis.model import featurize
from tamis.model.decision import Decision
from tamis.model.inputs import to_documents, warn_of_unread
from tamis.model.presets import REGISTRY, Preset, resolve_name, resolve_preset
from tamis.model.targets import (
    LabelSource,
    as_list,
    encode_labels,
    row_weights,
)
from tamis.model.training.fit import fit_counted
from tamis.native.arrays import Array, Float32s, Float64s, UInt64s
from tamis.options.values import LEARNING, Columns, no_such_setting

if TYPE_CHECKING:
    from tamis.learners.optimisers import Checkpoint
    from tamis.model.training.learners import Model


class _NotOffered(TamisError, AttributeError):
    """scikit-learn asks with `hasattr` whether an estimator has a method."""


class Classifier:
    """Sorts texts into classes, with calibrated probabilities.

    Args:
        preset: "balanced", "fast", "semantic", which adds a sentence encoder, or "finetune",
            which trains that encoder too.
        learner: In place of a preset: "maxent", "logistic", "svm", "svd-svm", "nb", "nbsvm",
            "forest" or "boosting".
        seed: Fixes the folds and the order of training rows.
        threads: The most cores to use; all by default. Only "finetune" depends on it.
        text, category, url: The columns of a data frame to read as text, categories and URLs.
        class_weight: "balanced", or a mapping from class to what a right answer on it is worth.
            It moves `predict`, and leaves probabilities calibrated.
        positive: The class of interest, to which `threshold` applies. Of two, the rarer.
        threshold: The probability from which `predict` answers `positive` (with multi-label data,
            any class). "f1", "recall=0.9" or "precision=0.9" picks it on held-out rows; "auto"
            is "f1" if one of two classes is rare.
        ngrams: The longest run of words that is a feature.
        char_ngrams: The shortest and longest character n-grams within words, or 0 for none.
            By default the preset decides.
        values: "tfidf", "count" or "binary".
        keep_case: Tell upper from lower case.
        stem: A language whose Snowball stemmer to apply, such as "english".
        stop_words: Words to ignore, or a language such as "english" or "german".
        min_rows: Ignore terms that occur in fewer training rows.
        edges: Use each text's first and last characters. By default, only when texts are short.
        features: Your own, as {name: regular expression or function of a text}.
        encoder: For those two: "multilingual", "large", a name on the hub, or a folder.
        descriptions: For those two: what some classes mean, where their names say little.
        resolve_pronouns: Put names in place of English pronouns, in training and in prediction.
        augment: Also train on this many copies of each row, with synonyms swapped in.
        wordnet: The folder of WordNet's files, for `augment`. By default found or downloaded.
        settings: Those of the learner, such as `l2`, `optimizer` or `resample`.
    """

    model_: Model
    decision_: Decision
    label_source_: LabelSource
    calibrated_: bool
    """False when there were too few labels to fit the blend on, or none."""
    fingerprints_: UInt64s
    """A hash of each distinct training row, in rising order."""
    history_: list[Checkpoint]
    """The progress of `maxent`, `logistic` and `finetune` during `fit`."""

    def __init__(
        self,
        preset: str = "balanced",
        *,
        learner: str | None = None,
        seed: int = 0,
        threads: int | None = None,
        text: Columns = None,
        category: Columns = None,
        url: Columns = None,
        class_weight: str | Mapping[Any, float] | None = None,
        positive: object = None,
        threshold: float | str | None = None,
        ngrams: int = 2,
        char_ngrams: Sequence[int] | Literal[0] | None = None,
        values: Values = "tfidf",
        keep_case: bool = False,
        stem: str | None = None,
        stop_words: str | Sequence[str] | None = None,
        min_rows: int = 1,
        edges: bool | None = None,
        features: CustomFeatures | None = None,
        encoder: str | PathLike[str] | None = None,
        descriptions: Mapping[Any, str] | None = None,
        resolve_pronouns: bool = False,
        augment: int = 0,
        wordnet: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self.preset = preset
        self.learner = learner
        self.seed = seed
        self.threads = threads
        self.text = text
        self.category = category
        self.url = url
        self.class_weight = class_weight
        self.positive = positive
        self.threshold = threshold
        self.ngrams = ngrams
        self.char_ngrams = char_ngrams
        self.values = values
        self.keep_case = keep_case
        self.stem = stem
        self.stop_words = stop_words
        self.min_rows = min_rows
        self.edges = edges
        self.features = features
        self.encoder = encoder
        self.descriptions = descriptions
        self.resolve_pronouns = resolve_pronouns
        self.augment = augment
        self.wordnet = wordnet
        self.set_params(**dict.fromkeys(LEARNING) | settings)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        dev: tuple[Any, Any] | None = None,
        unlabelled: Any = None,
    ) -> Self:
        """Learn from texts or a table, and a label or a list of labels for each row.

        A table is a data frame or a list of dicts. A warning names its columns that are not read.
        `dev` holds other texts and their labels, on which `maxent`, `logistic` and `finetune` stop.
        `unlabelled` holds texts with no label, from which `balanced` and `semantic` learn too.
        """
        targets = encode_labels(y)
        if unlabelled is not None:
            featurize.require_use_for_unlabelled(self)
            if targets.multi_label:
                raise TamisError("Multi-label training has no use for unlabelled rows. Give none.")
        corpus = self.count(X, unlabelled)
        warn_of_unread(X, corpus.named_fields)
        watched = None
        if dev is not None:
            from tamis.model.training.gradient_descent import dev_of

            watched = dev_of(
                self.documents(dev[0], corpus.named_fields), encode_labels(dev[1]), targets
            )
        fit_counted(self, corpus, targets, sample_weight, dev=watched, record=True)
        return self

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """partial_fit(X, y, classes=None, sample_weight=None): learn from more rows.

        They may bring new words and new classes. Only `maxent` and `logistic` have this.
        """
        if not (self.learner in REGISTRY and REGISTRY[self.learner].uses_gradient_descent):
            raise _NotOffered('partial_fit needs learner="maxent" or learner="logistic".')
        return self._partial_fit

    def _partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        from tamis.model.training.partial_fit import partial_fit

        first = not self.__sklearn_is_fitted__()
        partial_fit(self, X, y, classes, sample_weight)
        if first:
            warn_of_unread(X, self.fields_)
        return self

    def count(
        self, X: Any, unlabelled: Any = None, *, done: Callable[[float], None] | None = None
    ) -> Corpus:
        """Count the terms of `X` once, to fit on several subsets of its rows.

        `unlabelled` rows come along if the model has a use for them. `done` is told what share of
        the texts an encoder has read.
        """
        return featurize.count(self, X, unlabelled, self.checked_threads(), done)

    def documents(self, X: Any, fields: Sequence[Field]) -> Documents:
        """The columns of `X`, as the model reads them."""
        documents = to_documents(X, fields, model=getattr(self, "model_", None))
        return featurize.resolved(self, documents, fields) if self.resolve_pronouns else documents

    def recipe(self) -> Preset:
        """The preset or learner, with the settings that were given."""
        if not isinstance(self.seed, int | np.integer) or not 0 <= self.seed < 2**63:
            raise TamisError(f"The seed is {self.seed!r}. Give a whole number from 0 up.")
        recipe = resolve_preset(self.name, {name: getattr(self, name) for name in LEARNING})
        if not recipe.uses_encoder and (self.encoder is not None or self.descriptions):
            raise TamisError(
                f"{self.name} has no use for an encoder or descriptions. Give --preset semantic."
            )
        return recipe

    def predict(self, X: Any) -> Any:
        """A label for each row, of the type given to `fit`."""
        logits = self.logits(X)
        return self.decision_.labels(self.decision_.choose(logits))

    def predict_proba(self, X: Any) -> Float64s:
        """Calibrated probabilities, (rows, classes), in the order of `classes_`."""
        logits = self.logits(X)
        return self.decision_.probabilities(logits)

    def logits(self, X: Any) -> Float32s:
        """The linear scores behind `predict_proba`. Two classes have one, for the second."""
        documents = self.documents(X, self.fields_)
        if not count_documents(documents):
            return np.empty((0, self.model_.biases.size), np.float32)
        return self.model_.logits(documents, self.checked_threads())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. A row of multi-label data is right when all its labels are."""
        predicted, truth = as_list(self.predict(X)), as_list(y)
        weights = row_weights(sample_weight, len(predicted), len(truth))
        if self.decision_.form == "lists":
            predicted, truth = list(map(set, predicted)), list(map(set, truth))
        right = [guess == label for guess, label in zip(predicted, truth, strict=True)]
        return float(np.average(right, weights=weights.astype(np.float64)))

    def adjusted(
        self, positive: object = None, threshold: float | None = None, threads: int | None = None
    ) -> Self:
        """A copy that shares the trained weights, with these settings changed where given."""
        self._check_fitted()
        model = copy.copy(self)
        model.threads = self.threads if threads is None else threads
        model.decision_ = self.decision_.adjusted(positive, threshold)
        return model

    def save(self, path: str | PathLike[str], *, bundle: bool = False) -> None:
        """Write the model file, which `tamis.load` reads. `bundle` puts the encoder inside."""
        from tamis.model.serialization.writer import save

        self._check_fitted()
        save(self, path, bundle=bundle)

    @property
    def name(self) -> str:
        """That of the learner, or else of the preset."""
        return resolve_name(self.preset, self.learner)

    @property
    def classes_(self) -> Array:
        self._check_fitted()
        return self.decision_.classes

    @property
    def fields_(self) -> list[Field]:
        """The columns that the model reads, and what it reads each as."""
        self._check_fitted()
        return [part.field for part in self.model_.fields if part.field.is_named]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in _DEFAULTS:
                raise no_such_setting(name, list(_DEFAULTS))
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        params = self.get_params().items()
        changed = [f"{name}={v!r}" for name, v in params if repr(v) != repr(_DEFAULTS[name])]
        return f"Classifier({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=True),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True, allow_nan=True),
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("This Classifier is not fitted yet. Call fit first.")

    def checked_threads(self) -> int | None:
        if self.threads is not None and not (isinstance(self.threads, int) and self.threads > 0):
            raise TamisError(f"threads is {self.threads!r}. Give a whole number from 1 up.")
        return self.threads

    def feature_settings(self) -> FeatureSettings:
        return featurize.feature_settings(self)


# scikit-learn and editors read the parameters from the signature, so it lists the settings too.
*_NAMED, _ = inspect.signature(Classifier.__init__).parameters.values()
_NAMED += [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None) for n in LEARNING]
Classifier.__init__.__signature__ = inspect.Signature(_NAMED)  # type: ignore[attr-defined]
_DEFAULTS = {parameter.name: parameter.default for parameter in _NAMED[1:]}
