"""Train with no labels at all, from the names of the classes."""

from typing import Any

import numpy as np

from tamis.data.cells import is_blank, is_blank_row
from tamis.data.column_names import LABEL_NAME, look_up
from tamis.data.labels.spellings import spelling_key
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.datasets.column_roles import Reading, resolve_field_columns, take_options
from tamis.errors import TamisError, quoted
from tamis.model.classifier import Classifier
from tamis.model.decision import Decision
from tamis.model.featurize import MAX_UNLABELLED_ROWS
from tamis.model.targets import LabelSource, encode_labels
from tamis.model.training.fit import plan_decision, threshold_goal
from tamis.model.training.semantic_members import embed_class_names
from tamis.model.training.zero_shot import fit_zero_shot
from tamis.options.values import LEARNING, as_values
from tamis.progress import Progress
from tamis.report.calibration import describe_calibration


def train_zero_shot(
    data: Any, classes: Any, options: dict[str, Any], progress: Progress
) -> tuple[Classifier, int, Reading, list[str]]:
    """The model, the rows that it read, how they were read, and notes."""
    names = [str(name).strip() for name in as_values(classes)]
    if len(set(map(spelling_key, names))) < max(len(names), 2):
        raise TamisError('Give two or more different classes, like --classes "sport, politics".')
    options = {"preset": "semantic"} | options
    reading = take_options(Reading, options)
    model = Classifier().set_params(**options)
    decision = _decision(model, names)
    progress("Reading", None)
    whole, source = reading.whole(data)
    whole = drop_non_data_rows(whole, source.subheaders)
    roles = resolve_field_columns(whole, source, reading, [])
    for label in roles.pop("label") or filter(None, [look_up(whole.columns, LABEL_NAME)]):
        if not is_blank(whole[label]).all():
            source.notes.append(
                f"Did not read {quoted([label])}. To learn from it, drop --classes."
            )
    frame = whole[:, list(dict.fromkeys(name for columns in roles.values() for name in columns))]
    frame = frame.filter(~is_blank_row(frame))
    if not frame.height:
        raise TamisError(f"Every text in {source.name} is empty. Check the text column.")
    frame = frame.gather_every(-(-frame.height // MAX_UNLABELLED_ROWS))
    corpus = model.set_params(**roles).count(frame, done=lambda share: progress("Embedding", share))
    assert corpus.encoder is not None
    source.notes += corpus.notes

    progress("Training", None)
    meanings = embed_class_names(
        corpus.encoder, decision.classes, model.descriptions, model.threads
    )
    if not np.ptp(meanings, axis=0).any():
        raise TamisError(
            f"{quoted(names)} do not say what the classes are. Add --describe CLASS=TEXT."
        )
    model.model_, model.decision_ = fit_zero_shot(corpus, meanings), decision
    # No label was seen, so scoring on these very rows is fair.
    model.fingerprints_, model.calibrated_ = corpus.fingerprints[:0], False
    model.label_source_, model.history_ = LabelSource(), []
    return model, frame.height, reading, source.notes + describe_calibration(False)


def _decision(model: Classifier, names: list[str]) -> Decision:
    """Refuses the options that need labels."""
    given = model.get_params()
    needs_labels = [name for name in (*LEARNING, "augment", "wordnet") if given[name]]
    needs_labels += ["preset"] * (model.name != "semantic")
    needs_labels += ["threshold"] * bool(threshold_goal(model))
    needs_labels += ["class_weight"] * isinstance(model.class_weight, str)
    if needs_labels:
        option = needs_labels[0]
        raise TamisError(
            f"--{option.replace('_', '-')} {given[option]} needs labels, and --classes has none. "
            "Leave it out."
        )
    return plan_decision(model, encode_labels(names), np.ones(len(names), np.float32))
