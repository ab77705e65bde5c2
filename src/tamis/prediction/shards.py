"""Predict shard by shard into a folder, and resume where an interrupted run stopped.

Each output is written atomically, and a record of it afterwards. So a shard either has a record
and is complete, or is predicted again from its start.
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
from typing import Any, NamedTuple

from tamis.data.files import (
    AnyPath,
    atomic_write,
    check_output,
    missing_file_error,
    uncompressed_name,
)
from tamis.data.shards.reader import Shards
from tamis.data.writer import OUTPUT_SUFFIXES, output_format, supports_lists
from tamis.errors import JobCancelled, TamisError, plural, quoted
from tamis.model.serialization.writer import write
from tamis.native.cluster import current_cluster
from tamis.native.threads import core_count
from tamis.prediction.batches import BatchPredictor, PredictionCounts

RECORDS_FOLDER = ".tamis-done"


class _Job(NamedTuple):
    """One shard to predict."""

    input: Path
    output: Path
    record: Path


class _RunContext(NamedTuple):
    """What all jobs of a run share. It is sent to each Ray worker once."""

    predictor: BatchPredictor
    run_key: str
    raw: bool


def is_folder_output(output: Any) -> bool:
    """Whether `output` is an existing folder, ends in a slash, or is like `FOLDER/*.csv`."""
    if not isinstance(output, str | PathLike):
        return False
    path = Path(output).expanduser()
    return path.is_dir() or str(output).endswith(("/", "\\")) or path.name.startswith("*.")


def predict_shards(
    predictor: BatchPredictor,
    shards: Shards,
    output: AnyPath,
    raw: bool,
    progress: Callable[[str, float | None], None],
) -> PredictionCounts:
    """Write a file into the folder `output` for each shard, skipping those already finished."""
    folder = Path(output).expanduser().absolute()
    suffix = None
    if folder.name.startswith("*."):
        suffix = folder.name[1:]
        folder = folder.parent
        output_format(f"x{suffix}")  # Refuses a format that cannot be written.
    jobs = _plan_jobs(shards, folder, suffix)
    context = _RunContext(predictor, _make_run_key(predictor, raw), raw)
    counts = PredictionCounts()
    pending = []
    for job in jobs:
        recorded = _read_record(job, context.run_key)
        if recorded is None:
            pending.append(job)
        else:
            counts.add(recorded)
    remaining = len(pending)
    if remaining < len(jobs):
        counts.notes.append(f"{plural(len(jobs) - remaining, 'shard')} had been done before.")
    with closing(_run_jobs(context, pending)) as results:
        for job_counts, job in zip(results, pending, strict=True):
            if not job.output.exists():
                raise TamisError(
                    f"A worker's {job.output} is not seen here. Give a folder that all nodes share."
                )
            counts.add(job_counts)
            remaining -= 1
            progress(f"Predicted {plural(counts.rows, 'row')}", 1 - remaining / len(jobs))
    return counts


def _run_jobs(context: _RunContext, jobs: list[_Job]) -> Generator[PredictionCounts]:
    """Run the jobs, on the cluster if there is one, and yield their counts in order.

    Reading and writing one shard keep only one core busy, so several shards run at once.
    """
    predictor = context.predictor
    if (remote := current_cluster.get()) is not None:
        context = context._replace(predictor=predictor.with_threads(1))
        yield from remote.map_in_order(_predict_shard, context, jobs)
        return
    cores = predictor.model.threads or core_count()
    workers = 1 if predictor.takes_one_batch_at_a_time else max(min(cores, len(jobs)), 1)
    context = context._replace(predictor=predictor.with_threads(cores // workers))
    stop = threading.Event()

    def raise_if_stopped() -> None:
        if stop.is_set():
            raise JobCancelled

    with ThreadPoolExecutor(workers) as pool:
        try:
            yield from pool.map(lambda job: _predict_shard(context, job, raise_if_stopped), jobs)
        finally:
            stop.set()


def _plan_jobs(shards: Shards, folder: Path, suffix: str | None) -> list[_Job]:
    """Name each shard's output and record, and create their folders."""
    inside = {path for path in shards.paths if folder.resolve() in path.resolve().parents}
    if inside.issuperset(shards.paths):
        raise TamisError(f"{folder} holds the input, which would be lost. Name another folder.")
    # A pattern such as **/*.csv also finds the outputs of an earlier run.
    shards = replace(shards, paths=tuple(path for path in shards.paths if path not in inside))
    jobs: dict[Path, _Job] = {}
    for path, relative in zip(shards.paths, shards.relative(), strict=True):
        if not path.is_file():
            raise missing_file_error(path)
        name = _name_output(relative, suffix)
        if name in jobs:
            raise TamisError(
                f"{quoted([jobs[name].input, path])} would both become {name}. Rename one."
            )
        jobs[name] = _Job(path.absolute(), folder / name, folder / RECORDS_FOLDER / f"{name}.json")
    for job in jobs.values():
        job.output.parent.mkdir(parents=True, exist_ok=True)
        job.record.parent.mkdir(parents=True, exist_ok=True)
        check_output(job.output, [job.input])
    return list(jobs.values())


def _name_output(shard: Path, suffix: str | None) -> Path:
    """Keep a shard's name, unless a `suffix` was asked for or its format cannot hold the output."""
    uncompressed = Path(shard.name[: len(uncompressed_name(shard))])
    if not suffix and uncompressed.suffix.lower() in set(OUTPUT_SUFFIXES) - {".txt"}:
        return shard
    # A suffix such as .001 is a part number, and stays.
    stem = uncompressed.stem if uncompressed.suffix[1:2].isalpha() else uncompressed.name
    return shard.with_name(stem + (suffix or ".csv"))


def _predict_shard(
    context: _RunContext, job: _Job, on_batch: Callable[[], None] = lambda: None
) -> PredictionCounts:
    """Write one shard's output, and then its record."""
    if not (job.input.exists() and job.record.parent.is_dir()):
        raise TamisError(
            f"A worker cannot see {job.input} or {job.output.parent}. Use a disk that all nodes "
            "share."
        )
    predictor = context.predictor
    if supports_lists(output_format(job.output)):
        predictor = replace(predictor, columns=replace(predictor.columns, has_lists=True))
    input_stamp = _stamp(job.input)
    counts = PredictionCounts()
    predictor.save(predictor.open(job.input), counts, on_batch, job.output, raw=context.raw)
    record = [context.run_key, str(job.input), input_stamp, _stamp(job.output), vars(counts)]
    with atomic_write(job.record) as file:
        file.write(json.dumps(record).encode())
    return counts


def _read_record(job: _Job, run_key: str) -> PredictionCounts | None:
    """Return a finished shard's counts, or None if the model, options, input or output changed."""
    try:
        *identity, counts = json.loads(job.record.read_bytes())
        if identity != [run_key, str(job.input), _stamp(job.input), _stamp(job.output)]:
            return None
        return PredictionCounts(**counts)
    except (OSError, ValueError, TypeError):
        return None


def _stamp(path: Path) -> list[int]:
    """Return a file's size and modification time, which show whether it has changed."""
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns]


def _make_run_key(predictor: BatchPredictor, raw: bool) -> str:
    """Return a key that is equal for runs with the same model and options."""
    model_file = io.BytesIO()
    write(predictor.model, model_file)
    # The model's hash covers the decision rule.
    columns = vars(predictor.columns) | {"decision": None}
    options = columns, predictor.reader, predictor.keep, raw
    return hashlib.sha256(model_file.getbuffer()).hexdigest() + repr(options)
