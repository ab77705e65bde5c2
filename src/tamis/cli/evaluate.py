"""`tamis evaluate`"""

import tamis
from tamis.cli import options
from tamis.cli.console import limit_threads, show


def evaluate(
    model: options.Model,
    data: options.LabelledData,
    text: options.Text = None,
    category: options.Category = None,
    url: options.Url = None,
    label: options.Label = None,
    label_separator: options.LabelSeparator = None,
    positive: options.Positive = None,
    threshold: options.Threshold = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    header_row: options.HeaderRow = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled rows that it has not seen."""
    limit_threads(threads)
    result = tamis.evaluate(
        model,
        data,
        text=text,
        category=category,
        url=url,
        label=label,
        label_separator=label_separator,
        positive=positive,
        threshold=threshold,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header_row=header_row,
        threads=threads,
    )
    show(result, as_json)
