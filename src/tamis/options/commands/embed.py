"""The options of `tamis.embed`, which has no command."""

from tamis.options.aliases import Data, FilePath
from tamis.options.declaration import option
from tamis.options.general import RayOptions, ThreadOptions


class EmbedOptions(ThreadOptions, RayOptions):
    """Embed texts with a sentence encoder."""

    texts: Data = option(
        kw_only=False, help="a list of texts, or a table whose text columns are read as one text"
    )
    encoder: FilePath | None = option(
        default=None,
        kw_only=False,
        help="multilingual, large, a name on the Hugging Face hub, or a folder",
        details="The default is all-MiniLM-L6-v2, a download of 23 MB, for English. It is the "
        "default whatever the texts' language, so that vectors from different calls can be "
        "compared.",
    )
