"""Which format a file has. Content outranks the name: exports called .xls are often CSV."""

from tamis.data.formats.registry import BY_SUFFIX, FOLDER, FORMATS, LINES, Format, load_function
from tamis.data.formats.sample import Sample
from tamis.data.formats.unsupported import refuse_binary, refuse_markup, refuse_structured
from tamis.data.source import Source
from tamis.errors import TamisError


def format_of(source: Source) -> Format:
    if source.path is None:
        return LINES
    if source.path.is_dir():
        return FOLDER
    sample, named = Sample(source), BY_SUFFIX.get(source.suffix)
    if not sample.first_bytes:
        raise source.empty()
    if source.suffix == ".tamis":
        raise TamisError(f"{source.name} is a model, where data belongs. The model comes first.")
    if named is not None and named.read is None:
        raise TamisError(
            f"{source.name} is one {named.name} document, not a table. Give the folder that it is "
            "in, where each file is a row, or export its rows as CSV."
        )
    refuse_binary(sample)
    for one in FORMATS:
        if sample.first_bytes.startswith(one.magic):
            return one
    refuse_markup(sample)
    for one in FORMATS:
        if one.recognise is not None and load_function(one.recognise)(sample):
            return one
    if named is not None:
        return named
    refuse_structured(sample)
    return LINES
