"""`tamis.explore`: cluster texts, and find which clusters hold the known positives."""

import numpy as np
import polars as pl

from tamis.datasets.column_roles import TableReader
from tamis.datasets.known_positives import KnownPositives, evaluate_selection, open_known_positives
from tamis.datasets.texts import open_texts
from tamis.discovery.cluster_map import build_cluster_map
from tamis.errors import plural
from tamis.interface.functions import takes
from tamis.options.commands.explore import ExploreOptions
from tamis.options.values import as_values
from tamis.prediction.prediction_columns import add_columns
from tamis.results.explore import ExploreResult
from tamis.results.outputs import Outputs


@takes(ExploreOptions)
def explore(options: ExploreOptions) -> ExploreResult:
    """Cluster texts, name each cluster by its terms and topics, and draw a map of them.

    With `gold`, it also suggests the clusters to keep, and estimates their recall.
    """
    if options.gold is None:
        options.refuse("label", "positive", where="without --gold")
    outputs = Outputs(
        table=options.output, raw=options.raw, report=options.report, charts=options.charts
    )
    outputs.check(options.data, options.gold)
    options.progress("Reading", None)
    documents = open_texts(options.data, TableReader.of(options))
    gold_rows = None
    if options.gold is not None:
        gold_rows = open_known_positives(options.gold, documents, options.label, options.positive)
    cluster_map = build_cluster_map(
        documents.joined,
        wanted=options.clusters,
        meaning=options.uses_encoder,
        encoder=None if options.encoder is None else str(options.encoder),
        seed=options.seed,
        threads=options.threads,
        progress=options.progress,
    )
    notes = documents.source.notes + cluster_map.notes
    # The cluster of empty texts has no typical rows, and does not count.
    count = sum(bool(cluster.typical) for cluster in cluster_map.clusters)
    if options.clusters and count < options.clusters:
        notes.append(f"The texts are too much alike for more than {plural(count, 'cluster')}.")

    sizes = np.bincount(cluster_map.labels)
    gold = selection = None
    if gold_rows is not None:
        gold_texts, is_positive = gold_rows
        gold_clusters = cluster_map.place(gold_texts)
        gold = KnownPositives.from_clusters(gold_clusters, is_positive, sizes, options.seed)
    added = {"cluster": pl.Series(cluster_map.labels)}
    if gold or options.keep is not None:
        keep = None if options.keep is None else as_values(options.keep)
        selection = evaluate_selection(keep, gold, sizes)
        added["keep"] = added["cluster"].is_in(selection.keep)
    table = add_columns(documents.table, added, notes)
    method = ", by silhouette and elbow" if cluster_map.trials and not options.clusters else ""
    result = ExploreResult(
        table=table,
        origin=documents.source.origin,
        texts=documents.joined,
        survey=cluster_map,
        gold=gold,
        keeping=selection,
        description=f"Read {documents.describe()} Found {plural(count, 'cluster')}{method}.",
        output=outputs.save_table(table, documents.source.origin),
        notes=notes,
    )
    return outputs.save_report(result)
