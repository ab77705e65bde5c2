"""Write a stream of frames in the format that a file's name asks for. Text stays text."""

import gzip
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from tamis.data.files import AnyPath, atomic_write, import_zstd, uncompressed_name
from tamis.data.formats.registry import BY_WRITTEN_SUFFIX, load_function
from tamis.data.origin import Origin
from tamis.errors import TamisError

Frames = Iterable[pl.DataFrame]

OUTPUT_SUFFIXES = tuple(sorted(BY_WRITTEN_SUFFIX))


def output_format(path: AnyPath) -> str:
    suffix = Path(uncompressed_name(path)).suffix
    packed = not str(path).lower().endswith(suffix)
    # Binary formats have a compression of their own.
    if suffix not in OUTPUT_SUFFIXES or (packed and BY_WRITTEN_SUFFIX[suffix].magic):
        raise TamisError(
            f"The format of {path} is not known. End its name in {', '.join(OUTPUT_SUFFIXES)}."
        )
    return suffix


def supports_lists(suffix: str | None) -> bool:
    """Whether a cell can hold a list. None stands for a table in memory."""
    return suffix is None or BY_WRITTEN_SUFFIX[suffix].lists


def escapes_formulas(path: AnyPath) -> bool:
    """Whether the format puts an apostrophe before formulas, unless it is written `raw`."""
    return "raw" in BY_WRITTEN_SUFFIX[output_format(path)].write_options


def write_table(
    frames: Frames, path: AnyPath, *, raw: bool = False, origin: Origin | None = None
) -> None:
    """Write at least one frame. If anything fails, `path` is left as it was.

    A workbook gets the styles that the cells had at their `origin`.
    """
    chosen = BY_WRITTEN_SUFFIX[output_format(path)]
    given: dict[str, Callable[[], Any]] = {
        "raw": lambda: raw,
        "styles": lambda: origin and origin.styles(),
        "above": lambda: origin and origin.group_headers,
        "sheet": lambda: origin and origin.sheet,
    }
    options = {name: given[name]() for name in chosen.write_options}
    with atomic_write(path) as plain, _packing(plain, Path(path).suffix.lower()) as file:
        load_function(chosen.write)(frames, file, **options)


def _packing(file: BinaryIO, ending: str) -> Any:
    if ending == ".gz":
        return gzip.GzipFile("", "wb", 4, file, mtime=0)
    return import_zstd().ZstdFile(file, "wb") if ending in (".zst", ".zstd") else nullcontext(file)
