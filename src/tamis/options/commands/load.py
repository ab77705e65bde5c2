"""The options of `tamis.load`, which has no command."""

from tamis.options.aliases import CustomFeatures, FilePath
from tamis.options.declaration import Options, option
from tamis.options.saved_model import EncoderFolderOptions


class LoadOptions(Options):
    """Read a model file."""

    path: FilePath = option(
        kw_only=False, help="a file saved by `tamis.train` or `Classifier.save`"
    )
    features: CustomFeatures | None = option(
        default=None,
        kw_only=False,
        help="the feature functions that the model was trained with",
        details="The file stores their names, and never their code.",
    )
    encoder: FilePath | None = option(
        default=None, kw_only=False, like=EncoderFolderOptions.declared["encoder"]
    )
