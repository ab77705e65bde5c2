"""A project's survey and its search for like documents, each made on a thread when a page asks."""

import logging
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import joined
from tamis.errors import TamisError
from tamis.native.arrays import Int64s
from tamis.project.desk import Desk
from tamis.project.documents import read_rows
from tamis.project.settings import Settings

_SECONDS_WAITED = 0.5


class _Abandoned(Exception):
    pass


@dataclass
class _Job:
    key: Any
    status: str = "Reading the pile"
    result: dict[str, Any] = field(default_factory=dict)
    ended: threading.Event = field(default_factory=threading.Event)


_Work = Callable[[pl.Series, Settings, Callable[[str, float | None], None]], dict[str, Any]]


class Discovery:
    def __init__(self, desk: Desk, threads: int | None) -> None:
        self._desk, self._threads, self._lock = desk, threads, threading.Lock()
        self._jobs: dict[str, _Job] = {}

    def survey(self, meaning: bool, wanted: int | None) -> dict[str, Any]:
        def work(texts: pl.Series, settings: Settings, progress: Any) -> dict[str, Any]:
            from tamis.api.exploring import map_of
            from tamis.discovery.survey import survey

            how: dict[str, Any] = {
                "encoder": settings.encoder,
                "seed": settings.seed,
                "wanted": wanted,
            }
            found = survey(texts, meaning=meaning, threads=self._threads, progress=progress, **how)
            return {
                "survey": secrets.token_hex(8),
                "labels": found.labels,
                "map": map_of(texts, found),
            }

        return self._latest("survey", (meaning, wanted), work)

    def labels_of(self, survey: str) -> Int64s | None:
        result = self._jobs["survey"].result if "survey" in self._jobs else {}
        return result["labels"] if result.get("survey") == survey else None

    def similar(self, document: int, most: int) -> dict[str, Any]:
        def work(texts: pl.Series, settings: Settings, progress: Any) -> dict[str, Any]:
            from tamis.api.embedding import vectors_for
            from tamis.discovery.search import Search

            vectors = None
            if settings.preset == "semantic":
                vectors = vectors_for(texts, settings.encoder, self._threads, progress)
            search = Search(texts, np.arange(len(texts) + 1), vectors, 1)
            return {"index": (search, texts, vectors)}

        found = self._latest("search", (), work)
        if "index" in found:
            search, texts, vectors = found.pop("index")
            own = None if vectors is None else vectors[document : document + 1]
            (best,), _, (scores,) = search.find(texts[document : document + 1], own, most + 1)
            pairs = zip(best.tolist(), scores.tolist(), strict=True)
            found["found"] = [(n, score) for n, score in pairs if n != document and score > 0][
                :most
            ]
        return found

    def _latest(self, name: str, asked: Any, work: _Work) -> dict[str, Any]:
        """The result, or else `working` with a `status`. A job that is no longer wanted stops."""
        with self._desk.reading() as ledger:
            settings = ledger.settings
            key = asked, ledger.taken.size, settings.preset, settings.encoder
        with self._lock:
            if name not in self._jobs or self._jobs[name].key != key:
                self._jobs[name] = job = _Job(key)
                threading.Thread(
                    target=self._run, args=[name, job, settings, work], daemon=True
                ).start()
            job = self._jobs[name]
        if not job.ended.wait(_SECONDS_WAITED):
            return {"working": True, "status": job.status}
        if "reason" in job.result:
            # It may work when it is next asked for, as after a failed download.
            job.key = None
        return dict(job.result)

    def _run(self, name: str, job: _Job, settings: Settings, work: _Work) -> None:
        def progress(task: str, share: float | None) -> None:
            if self._jobs[name] is not job:
                raise _Abandoned
            job.status = task if share is None else f"{task} ({share:.0%})"

        try:
            with self._desk.project.again() as project:
                frame, _ = read_rows(project, firsts=True)
            job.result = work(
                joined(frame, settings.columns("text") * bool(frame.height)), settings, progress
            )
        except (TamisError, _Abandoned) as error:
            job.result = {"reason": str(error) or "Somebody has asked for other clusters."}
        except Exception:
            logging.getLogger("tamis").exception("The pile could not be read.")
            job.result = {"reason": "The pile could not be read. The terminal says why."}
        job.ended.set()
