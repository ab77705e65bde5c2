"""Train with no labels at all, from the names of the classes."""

from typing import Any

import numpy as np

from tamis.api.progress import Progress
from tamis.api.reading import Reading, settle_fields, take_options
from tamis.data.cells import blank_rows, is_blank
from tamis.data.labels import spelling_key
from tamis.data.names import LABEL_NAME, look_up
from tamis.errors import TamisError, quoted
from tamis.learners.prototypes import learn_prototypes
from tamis.model.calibration import softmax
from tamis.model.classifier import Classifier
from tamis.model.counting import MOST_UNLABELLED_ROWS
from tamis.model.decision import Decision
from tamis.model.fitting import threshold_goal
from tamis.model.meaning_members import for_fields, name_vectors
from tamis.model.options import as_values
from tamis.model.soft_labels import fit_on_shares
from tamis.model.targets import LabelSource, encode

# Turns cosines into log-odds that are about as sure as they are right.
_SHARPNESS = 8


def train_on_names(
    data: Any, classes: Any, options: dict[str, Any], progress: Progress
) -> tuple[Classifier, int, Reading, list[str]]:
    """The model, the rows that it read, how they were read, and notes.

    Rows get probabilities from their likeness to each name, and the model is trained on those.
    """
    names = [str(name).strip() for name in as_values(classes)]
    if len(set(map(spelling_key, names))) < max(len(names), 2):
        raise TamisError('Give two or more different classes, like --classes "sport, politics".')
    options = {"preset": "semantic"} | options
    reading = take_options(Reading, options)
    model = Classifier().set_params(**options)
    if model.name != "semantic" or threshold_goal(model) or model.augment:
        raise TamisError(
            "Without labels, only the semantic preset works, and no threshold can be found. "
            "Leave those options out."
        )
    progress("Reading", None)
    whole, source = reading.whole(data)
    roles = settle_fields(whole, source, reading, [])
    for label in roles.pop("label") or filter(None, [look_up(whole.columns, LABEL_NAME)]):
        if not is_blank(whole[label]).all():
            source.notes.append(
                f"Did not read {quoted([label])}. To learn from it, drop --classes."
            )
    frame = whole[:, list(dict.fromkeys(name for columns in roles.values() for name in columns))]
    frame = frame.filter(~blank_rows(frame))
    if not frame.height:
        raise TamisError(f"Every text in {source.name} is empty. Check the text column.")
    frame = frame.gather_every(-(-frame.height // MOST_UNLABELLED_ROWS))
    corpus = model.set_params(**roles).count(frame, done=lambda share: progress("Embedding", share))
    assert corpus.encoder is not None and corpus.vectors is not None

    progress("Training", None)
    decision, vectors = Decision(encode(names).classes, "single"), corpus.vectors
    vectors = np.hsplit(vectors, 1 + corpus.openings)[0]
    meanings = name_vectors(corpus.encoder, decision.classes, model.descriptions, model.threads)
    if not np.ptp(meanings, axis=0).any():
        raise TamisError(
            f"{quoted(names)} do not say what the classes are. Add --describe CLASS=TEXT."
        )
    nobody = np.zeros((0, len(names)), np.float32)
    directions, biases = learn_prototypes(
        vectors[:0], nobody, for_fields(meanings, vectors.shape[1]), vectors
    )
    fit_on_shares(model, corpus, softmax(_SHARPNESS * (vectors @ directions + biases)), decision)
    # No label was seen, so scoring on these very rows is fair.
    model.fingerprints_, model.calibrated_ = model.fingerprints_[:0], False
    model.label_source_ = LabelSource()
    return model, frame.height, reading, source.notes
