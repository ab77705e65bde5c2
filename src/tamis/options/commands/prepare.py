"""The options of `tamis prepare`."""

from tamis.options.aliases import Bool, Columns, Data, FilePath, Float, Int
from tamis.options.declaration import option
from tamis.options.features import DEFAULT_SIMILARITY, RewriteOptions
from tamis.options.general import (
    OUTPUT_FLAGS,
    ProgressOptions,
    RawOptions,
    SeedOptions,
    ThreadOptions,
)
from tamis.options.read import TEXTS_HELP, LayoutOptions, TextOptions
from tamis.options.values import number, switch


class PrepareOptions(
    RewriteOptions,
    TextOptions,
    LayoutOptions,
    SeedOptions,
    RawOptions,
    ThreadOptions,
    ProgressOptions,
):
    """Rewrite a table: fetch pages, drop duplicates, resolve pronouns, add copies."""

    data: Data = option(kw_only=False, flags=(), form="list", metavar="DATA", help=TEXTS_HELP)
    output: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=OUTPUT_FLAGS,
        metavar="OUT",
        help="the table to write",
        details="See [the steps](guides/preprocessing.md#steps).",
    )
    fetch: str | None = option(
        default=None, metavar="COL", help="add the text of the page behind each URL in this column"
    )
    allow_private: Bool = option(
        default=False, parse=switch, form="switch", help="also fetch from private networks"
    )
    dedupe: Bool = option(
        default=False, parse=switch, form="switch", help="drop exact and near duplicates"
    )
    similarity: Float = option(
        default=DEFAULT_SIMILARITY,
        parse=number(0.6, 1),
        metavar="X",
        help="the similarity from which texts are duplicates: 0.6 to 1 (exact)",
    )
    dropped: FilePath | None = option(
        default=None,
        metavar="FILE",
        help="write the duplicates here, each with the row that was kept",
    )
    label: Columns = option(
        default=None, metavar="COL", help="keep duplicates whose labels in this column differ"
    )
    seed: Int = option(default=0, help="fixes the copies")
