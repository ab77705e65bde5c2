"""The options of `tamis link`."""

from tamis.options.aliases import Bool, Columns, Data, FilePath, Int, OptionalFloat
from tamis.options.declaration import option
from tamis.options.general import (
    OUTPUT_FLAGS,
    ProgressOptions,
    RawOptions,
    RayOptions,
    ThreadOptions,
)
from tamis.options.read import TEXTS_HELP, LayoutOptions, TextOptions
from tamis.options.similarity import BY_MEANING, BY_WORDS, SimilarityOptions
from tamis.options.values import number, switch, whole

DEFAULT_THRESHOLDS = {BY_MEANING: 0.25, BY_WORDS: 0.15}


class LinkOptions(
    SimilarityOptions,
    TextOptions,
    LayoutOptions,
    RawOptions,
    ThreadOptions,
    RayOptions,
    ProgressOptions,
):
    """Give each document its closest targets."""

    data: Data = option(kw_only=False, flags=(), form="list", metavar="DATA", help=TEXTS_HELP)
    targets: Data = option(
        kw_only=False,
        flags=(),
        metavar="TARGETS",
        help="what to link to, such as policies or answers",
    )
    output: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=OUTPUT_FLAGS,
        metavar="OUT",
        help="the table of links to write",
        details="See [link documents](guides/clustering.md#link-documents).",
    )
    top: Int = option(
        default=1, parse=whole(1, 1_000), metavar="K", help="the targets for each document"
    )
    threshold: OptionalFloat = option(
        default=None,
        parse=number(0, 1),
        metavar="SCORE",
        help="the lowest score that is a match, from 0 to 1",
        details=f"By default {DEFAULT_THRESHOLDS[BY_MEANING]}, "
        f"or {DEFAULT_THRESHOLDS[BY_WORDS]} with `{BY_WORDS}`.",
    )
    target_text: Columns = option(
        default=None, metavar="COL", form="list", help="a column of the targets' text"
    )
    target_sheet: str | None = option(
        default=None, metavar="NAME", help="the targets' sheet of a workbook"
    )
    rerank: Bool = option(
        default=False, parse=switch, form="switch", help="have a cross-encoder reorder the best ten"
    )
    reranker: FilePath | None = option(
        default=None,
        metavar="NAME",
        help="rerank with this cross-encoder: a name on the Hugging Face hub, or a folder",
    )
