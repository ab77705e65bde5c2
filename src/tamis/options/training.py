"""The options of the commands that train models on a labelled table."""

from tamis.options.aliases import Bool, Data, OptionalFloatOrText
from tamis.options.declaration import Options, option
from tamis.options.general import MetricOptions, ProgressOptions, RayOptions, ReportOptions
from tamis.options.model import BaseModelOptions, ModelOptions
from tamis.options.read import ReadOptions
from tamis.options.split import FoldOptions, SplitOptions
from tamis.options.values import switch


class TrainingRowOptions(Options, title="training rows"):
    """What a model learns from, besides the texts and labels."""

    weight: str | None = option(default=None, metavar="COL", help="a column of row weights")
    unlabelled: Data | None = option(
        default=None,
        metavar="FILE",
        help="texts with no label to learn from too, for {semi_supervised_presets}",
        details="See [semi-supervised learning](guides/few-shot.md#semi-supervised-learning).",
    )


class DevOptions(Options, title="splits"):
    """A development set, which takes the place of cross-validation."""

    dev: Data | None = option(
        default=None, metavar="FILE", help="score on this file, in place of folds"
    )


class BundleOptions(Options, title="saving the model"):
    """What goes into the model file."""

    bundle: Bool = option(
        default=False, parse=switch, form="switch", help="put the encoder inside the model file"
    )


class DatasetOptions(ModelOptions, ReadOptions, SplitOptions, TrainingRowOptions):
    """All that it takes to open a labelled table for training."""


class TrainingOptions(
    ReadOptions,
    BaseModelOptions,
    TrainingRowOptions,
    DevOptions,
    FoldOptions,
    MetricOptions,
    ReportOptions,
    RayOptions,
    ProgressOptions,
):
    """What `train`, `compare`, `curve`, `ablate`, `tune` and `audit` share."""

    # `Classifier` has no threshold by default, as scikit-learn expects.
    threshold: OptionalFloatOrText = option(default="auto")
