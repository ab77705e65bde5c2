"""The options of `tamis explore`."""

from collections.abc import Collection
from typing import Any

from tamis.options.aliases import Data, FilePath, Int, OptionalInt, OptionalLabel
from tamis.options.declaration import option
from tamis.options.general import (
    OUTPUT_FLAGS,
    ProgressOptions,
    RawOptions,
    RayOptions,
    ReportOptions,
    SeedOptions,
    ThreadOptions,
)
from tamis.options.read import TEXTS_HELP, LayoutOptions, TextOptions
from tamis.options.similarity import SimilarityOptions
from tamis.options.values import as_values, whole

MAX_CLUSTERS = 1_000


def _cluster_numbers(value: Any) -> list[int]:
    return [whole(0)(item) for item in as_values(value)]


class ExploreOptions(
    SimilarityOptions,
    TextOptions,
    LayoutOptions,
    ReportOptions,
    SeedOptions,
    RawOptions,
    ThreadOptions,
    RayOptions,
    ProgressOptions,
):
    """See what is in a collection of texts: clusters, topics and a map."""

    data: Data = option(kw_only=False, flags=(), form="list", metavar="DATA", help=TEXTS_HELP)
    output: FilePath | None = option(
        default=None,
        kw_only=False,
        flags=OUTPUT_FLAGS,
        metavar="OUT",
        help="where to write the rows, each with its cluster",
    )
    clusters: OptionalInt = option(
        default=None,
        parse=whole(1, MAX_CLUSTERS),
        metavar="K",
        help="the number of clusters; by default the data decides",
        details="See [clustering](guides/clustering.md#cluster-documents).",
    )
    gold: Data | None = option(
        default=None, metavar="FILE", help="known positives, by which to suggest clusters"
    )
    label: str | None = option(
        default=None, metavar="COL", help="the gold file's labels, if it has negatives too"
    )
    positive: OptionalLabel = option(
        default=None, metavar="CLASS", help="the gold file's positive class"
    )
    keep: int | str | Collection[int] | None = option(
        default=None,
        parse=_cluster_numbers,
        metavar="A,B",
        help="the clusters whose recall and share to show",
    )
    seed: Int = option(default=0, help="fixes the clusters and the map")
