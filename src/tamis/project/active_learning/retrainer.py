"""Retrain after every label, on a thread of its own, so that no document waits for the model."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tamis.errors import Abandoned, TamisError
from tamis.project.active_learning.feature_matrix import (
    FeatureMatrix,
    add_embeddings,
    build_feature_matrix,
)
from tamis.project.active_learning.query_strategy import Ranker
from tamis.project.active_learning.stopping_rule import ScreeningEvidence, collect_evidence
from tamis.project.annotations import AnnotationLog
from tamis.project.documents import read_rows
from tamis.project.settings import Settings
from tamis.project.store import Project

# Enough for a team to go on with while the next round runs.
_RANKED = {"find": 200, "teach": 60, "follow": 60}
# Other processes cannot wake this one, so it also looks now and then.
_SECONDS_BETWEEN_LOOKS = 0.25


@dataclass(frozen=True)
class Round:
    """What the model made of the project at one moment."""

    version: tuple[int, int] = (-1, -1)
    purpose: Any = None
    ranked: tuple[int, ...] = ()
    evidence: ScreeningEvidence | None = None


class Retrainer:
    def __init__(
        self,
        path: Path,
        reading: Callable[[], AbstractContextManager[AnnotationLog]],
        threads: int | None,
    ) -> None:
        self._path, self._reading, self._threads = path, reading, threads
        self.latest, self.status = Round(), "Reading the pile"
        """The status is empty when there is nothing to say."""
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._file, self._unstarted = threading.Lock(), threading.Lock()
        self._feature_matrix: FeatureMatrix | None = None
        self._wanted: Any = None
        self._ranker: tuple[Any, Ranker] | None = None

    def start(self) -> None:
        """Any number of times."""
        if self._unstarted.acquire(blocking=False):
            self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Waits until the file is let go, but not for a long calculation."""
        self._stopped.set()
        self.wake()
        with self._file:
            if self._thread.is_alive():
                self._thread.join(0.5)

    def ranked(self, annotation_log: AnnotationLog) -> list[int]:
        """Nothing, if the pile or the goal has changed since the latest round."""
        self.start()
        latest = self.latest
        return list(latest.ranked) if latest.purpose == _purpose(annotation_log) else []

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._woken.clear()
            try:
                self._round()
            except Exception as error:
                if self._stopped.is_set():
                    return
                # Labelling goes on, in random order if need be.
                if not isinstance(error, TamisError):
                    logging.getLogger("tamis").exception("The model could not be trained.")
                self.status = f"The model could not be trained. {error}"
                self._stopped.wait(10)
            self._woken.wait(_SECONDS_BETWEEN_LOOKS)

    def _round(self) -> None:
        with self._reading() as annotation_log:
            settings, purpose, size = (
                annotation_log.settings,
                _purpose(annotation_log),
                annotation_log.is_judged.size,
            )
            last_import = annotation_log.last_import
        if not size:
            self.status = ""
            return
        self._prepare(settings, size, last_import)
        feature_matrix = self._feature_matrix
        assert feature_matrix is not None
        if self._ranker is None or self._ranker[0] != (id(feature_matrix), purpose):
            self._ranker = (id(feature_matrix), purpose), Ranker(feature_matrix, settings)
            self.latest = Round(purpose=self.latest.purpose, ranked=self.latest.ranked)
        with self._reading() as annotation_log:
            if annotation_log.version == self.latest.version or _purpose(annotation_log) != purpose:
                return
            version, labels, is_judged = (
                annotation_log.version,
                dict(annotation_log.labels),
                annotation_log.is_judged.copy(),
            )
            if (first := annotation_log.favoured()).size:
                is_judged[:], is_judged[first] = True, False
            evidence = None if settings.sought is None else collect_evidence(annotation_log)
        ranked = self._ranker[1].rank(labels, is_judged, _RANKED[settings.goal])
        self.latest = Round(version, purpose, tuple(ranked), evidence)
        if self.status.startswith("The model"):
            self.status = ""

    def _prepare(self, settings: Settings, size: int, last_import: int | None) -> None:
        """Words are ready in seconds, and rank the pile while an encoder reads it."""
        wanted = size, settings.preset == "semantic", settings.encoder, last_import
        if wanted == self._wanted:
            return
        self._wanted, self.status = None, "Reading the pile"
        with self._file:
            if self._stopped.is_set():
                raise Abandoned
            with Project(self._path) as project:
                frame = read_rows(project, one_per_document=True)[0].head(size)
        self._feature_matrix, self._ranker = (
            build_feature_matrix(frame, settings, self._threads),
            None,
        )
        self._wanted, self.status = wanted, ""
        if wanted[1]:
            job = self._feature_matrix, settings.encoder, wanted
            threading.Thread(target=self._embed, args=job, daemon=True).start()

    def _embed(self, feature_matrix: FeatureMatrix, encoder: str | None, wanted: Any) -> None:
        def done(share: float) -> None:
            if self._stopped.is_set() or self._wanted is not wanted:
                raise Abandoned
            self.status = f"Reading the pile for meaning ({share:.0%})"

        with suppress(Abandoned):
            try:
                done(0)
                feature_matrix = add_embeddings(feature_matrix, encoder, self._threads, done)
                done(1)
                self._feature_matrix, self.status = feature_matrix, " ".join(feature_matrix.notes)
            except TamisError as error:
                self.status = f"Ranking by words alone. {error}"


def _purpose(annotation_log: AnnotationLog) -> Any:
    """A ranking holds while this is the same."""
    settings = annotation_log.settings
    return (
        annotation_log.random_order.size,
        annotation_log.is_judged.size,
        settings.sought,
        settings.description,
        settings.multi_label,
    )
