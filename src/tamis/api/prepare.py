"""`tamis.prepare`: rewrite a table before it is labelled or trained on."""

import polars as pl

from tamis.data.column_names import LABEL_NAME, find_column, look_up
from tamis.data.non_data_rows import drop_non_data_rows
from tamis.data.source import Source
from tamis.data.writer import escapes_formulas
from tamis.datasets import preprocessing
from tamis.datasets.column_roles import TableReader, resolve_field_columns
from tamis.datasets.label_columns import find_indicator_columns
from tamis.datasets.preprocessing import WorkingTable
from tamis.errors import TamisError, plural, quoted
from tamis.interface.functions import takes
from tamis.options.aliases import FilePath
from tamis.options.commands.prepare import PrepareOptions
from tamis.options.values import listed
from tamis.prediction.prediction_columns import add_columns
from tamis.results.outputs import Outputs, check_distinct, check_raw
from tamis.results.prepare import PrepareResult


@takes(PrepareOptions)
def prepare(options: PrepareOptions) -> PrepareResult:
    """Fetch pages, drop duplicates, resolve pronouns and add copies of rows, in that order."""
    rewrites_texts = options.dedupe or options.resolve_pronouns or options.augment > 0
    _refuse_unused_options(options, rewrites_texts)
    check_raw(options.raw, options.output, options.dropped)
    kept_output = _check_output(options.output, options)
    dropped_output = _check_output(options.dropped, options)
    check_distinct(options.output, options.dropped)

    options.progress("Reading", None)
    reader = TableReader.of(options).with_options(label=options.label)
    frame, source = reader.read_all(options.data, [options.fetch])
    working = WorkingTable(frame, source.origin, source.notes)
    working.record(f"Read {plural(frame.height, 'row')}.")
    if options.fetch is not None:
        fetched_column = _add_page_texts(working, source, options.fetch, options)
        reader = reader.with_options(text=options.text or fetched_column)
    dropped = None
    if rewrites_texts:
        dropped = _rewrite_texts(working, source, reader, options)
    elif options.fetch is None:
        working.notes.append(
            "Nothing was changed. Give --dedupe, --resolve-pronouns, --augment or --fetch."
        )
    if dropped is not None:
        dropped_output.save_table(dropped)
    return PrepareResult(
        table=working.table,
        origin=working.origin,
        dropped=dropped,
        counts=working.counts,
        summary=working.summary,
        output=kept_output.save_table(working.table, working.origin),
        notes=working.notes,
    )


def _refuse_unused_options(options: PrepareOptions, rewrites_texts: bool) -> None:
    if not options.dedupe and options.changed("similarity", "dropped"):
        raise TamisError("--similarity and --dropped go with --dedupe. Add that.")
    if options.fetch is None:
        options.refuse("allow_private", where="without --fetch")
    if not options.augment:
        options.refuse("wordnet", where="without --augment")
    if not rewrites_texts:
        options.refuse("text", "label", where="without --dedupe, --resolve-pronouns or --augment")


def _check_output(path: FilePath | None, options: PrepareOptions) -> Outputs:
    """Check one of the two tables to write. `raw` may apply to the other alone."""
    outputs = Outputs(table=path, raw=options.raw and path is not None and escapes_formulas(path))
    outputs.check(options.data)
    return outputs


def _add_page_texts(
    working: WorkingTable, source: Source, url_column: str, options: PrepareOptions
) -> str:
    """Add the text of each page, and return the name that its column got."""
    if source.texts_only:
        # The file is a list of URLs, one to a line.
        working.table = working.table.rename({"text": "url"})
        urls = working.table["url"]
    else:
        urls = working.table[find_column(working.table.columns, url_column, source.name)]
    added = preprocessing.fetch_pages(
        urls, working, options.progress, allow_private=options.allow_private
    )
    working.table = add_columns(working.table, added, working.notes)
    return working.table.columns[-len(added)]


def _rewrite_texts(
    working: WorkingTable, source: Source, reader: TableReader, options: PrepareOptions
) -> pl.DataFrame | None:
    """Run the steps that read the texts. Returns the dropped duplicates, if any were looked for."""
    text_columns = resolve_field_columns(working.table, source, reader, [])["text"]
    working.record(f"Text: {quoted(text_columns)}.")
    dropped = None
    if options.dedupe:
        label_columns = _find_label_columns(working.table, source, reader, text_columns)
        options.progress("Looking for duplicates", None)
        dropped = preprocessing.drop_duplicates(
            working, text_columns, label_columns, options.similarity, options.threads
        )
    if options.resolve_pronouns:
        preprocessing.resolve_pronouns(working, text_columns, options.threads, options.progress)
    if options.augment:
        preprocessing.add_synonym_copies(
            working,
            text_columns,
            source.subheaders,
            count=options.augment,
            seed=options.seed,
            wordnet=options.wordnet,
            progress=options.progress,
        )
    return dropped


def _find_label_columns(
    table: pl.DataFrame, source: Source, reader: TableReader, text_columns: list[str]
) -> list[str]:
    """Return the label columns that were named, or that are unmistakable, or none."""
    return (
        reader.named_columns(table, source)["label"]
        or find_indicator_columns(
            drop_non_data_rows(table, source.subheaders), source, text_columns
        )
        or listed(look_up(table.columns, LABEL_NAME))
    )
