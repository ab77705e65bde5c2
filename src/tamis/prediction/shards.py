"""Predict shard by shard into a folder, and go on after a kill from where that left off.

An output appears whole or not at all, and a record of it is written afterwards. So a shard is
either recorded and done, or is done again from its start.
"""

import hashlib
import io
import json
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from tamis.data.files import (
    AnyPath,
    atomic_write,
    check_output,
    missing_file_error,
    uncompressed_name,
)
from tamis.data.shards.reader import Shards
from tamis.data.writer import OUTPUT_SUFFIXES, output_format, supports_lists
from tamis.errors import Abandoned, TamisError, counted, quoted
from tamis.model.serialization.writer import write
from tamis.native.cluster import current_cluster
from tamis.native.threads import core_count
from tamis.prediction.batches import BatchPredictor, PredictionCounts

RECORDS = ".tamis-done"
_Job = tuple[Path, Path, Path]


def is_folder_output(output: Any) -> bool:
    """A folder that is there, a name that ends in a slash, or `FOLDER/*.ENDING`."""
    if not isinstance(output, str | PathLike):
        return False
    path = Path(output).expanduser()
    return path.is_dir() or str(output).endswith(("/", "\\")) or path.name.startswith("*.")


def predict_shards(
    labeller: BatchPredictor,
    shards: Shards,
    output: AnyPath,
    raw: bool,
    done: Callable[[str, float | None], None],
) -> PredictionCounts:
    folder, ending = Path(output).expanduser().absolute(), None
    if folder.name.startswith("*."):
        folder, ending = folder.parent, folder.name[1:]
        output_format(f"x{ending}")
    jobs = _jobs(shards, folder, ending)
    name, counts, left = _name_of(labeller, raw), PredictionCounts(), []
    for job in jobs:
        if (found := _recorded(job, name)) is None:
            left.append(job)
        else:
            counts.add(found)
    if len(left) < len(jobs):
        counts.notes.append(f"{counted(len(jobs) - len(left), 'shard')} had been done before.")
    with closing(_results(labeller, name, raw, left)) as results:
        for at, (found, (_, target, _)) in enumerate(zip(results, left, strict=True), 1):
            if not target.exists():
                raise TamisError(
                    f"A worker's {target} is not seen here. Give a folder that all nodes share."
                )
            counts.add(found)
            done(f"Predicted {counted(counts.rows, 'row')}", 1 - (len(left) - at) / len(jobs))
    return counts


def _results(
    labeller: BatchPredictor, name: str, raw: bool, jobs: list[_Job]
) -> Generator[PredictionCounts]:
    """Reading and writing a shard take turns on one core, so several shards run at once."""
    if (remote := current_cluster.get()) is not None:
        yield from remote.map_in_order(_predict_one, (labeller.on(1), name, raw), jobs)
        return
    cores, stopped = labeller.model.threads or core_count(), threading.Event()
    at_once = 1 if labeller.works_alone else max(min(cores, len(jobs)), 1)
    shared = labeller.on(cores // at_once), name, raw

    def check() -> None:
        if stopped.is_set():
            raise Abandoned

    with ThreadPoolExecutor(at_once) as pool:
        try:
            yield from pool.map(lambda job: _predict_one(shared, job, check), jobs)
        finally:
            stopped.set()


def _jobs(shards: Shards, folder: Path, ending: str | None) -> list[_Job]:
    """Each shard with its output and its record."""
    inside = [path for path in shards.paths if folder.resolve() in path.resolve().parents]
    if len(inside) == len(shards.paths):
        raise TamisError(f"{folder} holds the input, which would be lost. Name another folder.")
    # A pattern such as **/*.csv also finds the outputs of an earlier run.
    shards = replace(shards, paths=tuple(path for path in shards.paths if path not in set(inside)))
    jobs: dict[Path, _Job] = {}
    for path, name in zip(shards.paths, shards.relative(), strict=True):
        if not path.is_file():
            raise missing_file_error(path)
        plain = Path(name.name[: len(uncompressed_name(name))])
        if ending or plain.suffix.lower() not in set(OUTPUT_SUFFIXES) - {".txt"}:
            stem = plain.stem if plain.suffix[1:2].isalpha() else plain.name
            name = name.with_name(stem + (ending or ".csv"))
        if name in jobs:
            raise TamisError(
                f"{quoted([jobs[name][0], path])} would both become {name}. Rename one."
            )
        jobs[name] = path.absolute(), folder / name, folder / RECORDS / f"{name}.json"
    for _, target, record in jobs.values():
        for place in (target, record):
            place.parent.mkdir(parents=True, exist_ok=True)
        check_output(target, [jobs[target.relative_to(folder)][0]])
    return list(jobs.values())


def _predict_one(
    shared: tuple[BatchPredictor, str, bool], job: _Job, check: Callable[[], None] = lambda: None
) -> PredictionCounts:
    (labeller, name, raw), (source, target, record), counts = shared, job, PredictionCounts()
    if not (source.exists() and record.parent.is_dir()):
        raise TamisError(
            f"A worker cannot see {source} or {target.parent}. Use a disk that all nodes share."
        )
    if supports_lists(output_format(target)):
        labeller = replace(labeller, answering=replace(labeller.answering, has_lists=True))
    read = _stamp(source)
    labeller.save(labeller.open(source), counts, check, target, raw=raw)
    with atomic_write(record) as file:
        file.write(json.dumps([name, str(source), read, _stamp(target), vars(counts)]).encode())
    return counts


def _recorded(job: _Job, name: str) -> PredictionCounts | None:
    """None unless this job made the output that is there, from the input as it now is."""
    source, target, record = job
    try:
        *stored, counts = json.loads(record.read_bytes())
        return (
            PredictionCounts(**counts)
            if stored == [name, str(source), _stamp(source), _stamp(target)]
            else None
        )
    except (OSError, ValueError, TypeError):
        return None


def _stamp(path: Path) -> list[int]:
    return [(stat := path.stat()).st_size, stat.st_mtime_ns]


def _name_of(labeller: BatchPredictor, raw: bool) -> str:
    """Equal for jobs that would write the same."""
    write(labeller.model, file := io.BytesIO())
    options = replace(labeller.answering, decision=None), labeller.reading, labeller.keep, raw  # type: ignore[arg-type]
    return hashlib.sha256(file.getbuffer()).hexdigest() + repr(options)
