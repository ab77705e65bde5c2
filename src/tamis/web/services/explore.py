"""A project's survey and its search for like documents, each made when a page first asks."""

import secrets
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tamis.data.cells import join_columns
from tamis.native.arrays import Int64s
from tamis.progress import Progress
from tamis.project.documents import read_rows
from tamis.project.session import Session
from tamis.project.settings import Settings
from tamis.web.services.job import Answer, Job

_Work = Callable[[pl.Series, Settings, Progress], Answer]


class ExploreService:
    def __init__(self, session: Session, threads: int | None) -> None:
        self._session, self._threads, self._lock = session, threads, threading.Lock()
        self._jobs: dict[str, Job] = {}

    def cluster_map(self, meaning: bool, wanted: int | None) -> Answer:
        def work(texts: pl.Series, settings: Settings, progress: Progress) -> Answer:
            from tamis.discovery.cluster_map import build_cluster_map
            from tamis.results.explore import make_map_data

            found = build_cluster_map(
                texts,
                wanted=wanted,
                meaning=meaning,
                encoder=settings.encoder,
                seed=settings.seed,
                threads=self._threads,
                progress=progress,
            )
            name = secrets.token_hex(8)
            drawn = make_map_data(texts, found)
            return {"survey": name, "labels": found.labels, "map": drawn, "notes": found.notes}

        return self._latest("survey", (meaning, wanted), work)

    def labels_of(self, cluster_map: str) -> Int64s | None:
        answer = self._jobs["survey"].answer if "survey" in self._jobs else {}
        return answer["labels"] if answer.get("survey") == cluster_map else None

    def similar(self, document: int, most: int) -> Answer:
        def work(texts: pl.Series, settings: Settings, progress: Progress) -> Answer:
            from tamis.discovery.search import HybridSearch
            from tamis.encoders.encoder import open_encoder
            from tamis.encoders.selection import select_encoder

            vectors = None
            if settings.preset == "semantic":
                files, _ = select_encoder(settings.encoder, texts)
                on_progress = partial(progress, "Embedding")
                vectors = open_encoder(files).embed(texts.to_list(), self._threads, on_progress)
            search = HybridSearch(texts, np.arange(len(texts) + 1), vectors, self._threads)
            return {"index": (search, texts, vectors)}

        answer = self._latest("search", (), work)
        if "index" not in answer:
            return answer
        (search, texts, vectors), row = answer["index"], slice(document, document + 1)
        own = None if vectors is None else vectors[row]
        (best,), _, (scores,) = search.find(texts[row], own, most + 1)
        pairs = zip(best.tolist(), scores.tolist(), strict=True)
        return {"found": [(n, score) for n, score in pairs if n != document and score > 0][:most]}

    def _latest(self, name: str, asked: Any, work: _Work) -> Answer:
        """The answer, or else `working` with a `status`. A job that is no longer wanted stops."""
        with self._session.read_transaction() as annotation_log:
            settings = annotation_log.settings
            key = asked, annotation_log.is_judged.size, settings.preset, settings.encoder

        def on_texts(progress: Progress) -> Answer:
            with self._session.project.again() as project:
                frame, _ = read_rows(project, one_per_document=True)
            columns = settings.columns("text") if frame.height else []
            return work(join_columns(frame, columns), settings, progress)

        with self._lock:
            job = self._jobs.get(name)
            if job is None or job.key != key:
                if job is not None:
                    job.abandoned = True
                self._jobs[name] = job = Job(key, on_texts, "The pile could not be read.")
        if not job.has_ended(patient=True):
            return {"working": True, "status": job.status}
        if "reason" in job.answer:
            # It may work when it is next asked for, as after a failed download.
            job.key = None
        return dict(job.answer)
