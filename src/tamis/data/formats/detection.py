"""Detect a file's format. Content comes before the suffix: exports called .xls are often CSV."""

from tamis.data.formats.registry import BY_SUFFIX, FOLDER, FORMATS, LINES, Format, load_function
from tamis.data.formats.sample import Sample
from tamis.data.formats.unsupported import (
    refuse_binary,
    refuse_markup,
    refuse_other_zip,
    refuse_structured,
)
from tamis.data.source import Source
from tamis.errors import TamisError


def detect_format(source: Source) -> Format:
    """Return the format to read a source in, or raise if tamis cannot read it."""
    if source.path is None:
        return LINES
    if source.path.is_dir():
        return FOLDER
    sample = Sample(source)
    if not sample.first_bytes:
        raise source.empty_error()
    if source.suffix == ".tamis":
        raise TamisError(f"{source.name} is a model, where data belongs. The model comes first.")
    by_suffix = BY_SUFFIX.get(source.suffix)
    if by_suffix is not None and by_suffix.read is None:
        raise TamisError(
            f"{source.name} is one {by_suffix.name} document, not a table. Give the folder that it "
            "is in, where each file is a row, or export its rows as CSV."
        )
    detected = _detect_by_content(sample) or by_suffix
    if detected is not None:
        return detected
    refuse_structured(sample)
    return LINES


def _detect_by_content(sample: Sample) -> Format | None:
    """Return the first format that recognises the content. Refuses what no format could read."""
    if file_format := _find_recognising_format(sample, in_container=True):
        return file_format
    # A workbook's magic bytes are those of any ZIP file, so other archives are refused first.
    refuse_other_zip(sample)
    for file_format in FORMATS:
        if sample.first_bytes.startswith(file_format.magic):
            return file_format
    refuse_binary(sample)
    refuse_markup(sample)
    return _find_recognising_format(sample, in_container=False)


def _find_recognising_format(sample: Sample, *, in_container: bool) -> Format | None:
    for file_format in FORMATS:
        is_asked = file_format.recognise is not None and file_format.in_container == in_container
        if is_asked and load_function(file_format.recognise)(sample):
            return file_format
    return None
