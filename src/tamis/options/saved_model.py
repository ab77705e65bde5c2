"""The options of the commands that use a trained model."""

from tamis.options.aliases import FilePath, OptionalFloat, OptionalLabel
from tamis.options.declaration import Options, option
from tamis.options.values import number

MODEL_HELP = "a file saved by tamis train"
_TITLE = "using a trained model"


class EncoderFolderOptions(Options, title=_TITLE):
    """Where to find a model's encoder."""

    encoder: FilePath | None = option(
        default=None,
        metavar="FOLDER",
        help="where the files of the model's encoder are now",
        details="Otherwise the encoder is downloaded, unless it is bundled or cached.",
    )


class OverrideOptions(Options, title=_TITLE):
    """Changes to the way in which a trained model picks its answer."""

    positive: OptionalLabel = option(
        default=None, metavar="CLASS", help="the class of interest; by default the model's"
    )
    threshold: OptionalFloat = option(
        default=None,
        parse=number(0, 1),
        metavar="P",
        help="answer the positive class (multi-label: any class) from this probability",
    )
