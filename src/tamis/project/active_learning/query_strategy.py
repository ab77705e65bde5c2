"""The query strategy: which document to label next. The web app and `simulate` share it."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from tamis.data.codebook_entry import CodebookEntry
from tamis.native.arrays import Bools, Int64s
from tamis.project.active_learning.codebook_similarity import CodebookSimilarity
from tamis.project.active_learning.feature_matrix import FeatureMatrix
from tamis.project.active_learning.relevance_sampling import RelevanceSampler
from tamis.project.active_learning.uncertainty_sampling import UncertaintySampler
from tamis.project.annotations import Label
from tamis.project.settings import Settings

# The random order is scanned in chunks, since a free document is usually near its start.
_SCAN_CHUNK = 1_024
_ROUNDING_TOLERANCE = 1e-9


class Selection(NamedTuple):
    """A document to label, and how it was selected, as in `Judgement.chosen_by`."""

    document: int
    chosen_by: str


class QueryStrategy:
    """Ranks by relevance sampling for the goal "find", and otherwise by uncertainty sampling."""

    def __init__(
        self,
        matrix: FeatureMatrix,
        settings: Settings,
        threads: int | None = 1,
        codebook: Mapping[int, CodebookEntry] | None = None,
    ) -> None:
        """`codebook` has an entry for every class, if it describes any."""
        self.codebook_similarity = CodebookSimilarity(matrix, codebook) if codebook else None
        definition = ""
        if codebook and settings.target_class is not None:
            definition = codebook[settings.target_class].as_text()
        self._relevance = RelevanceSampler(matrix, settings, threads, definition)
        self._uncertainty = None
        if settings.target_class is None:
            self._uncertainty = UncertaintySampler(
                matrix,
                settings.seed,
                multi_label=settings.multi_label,
                codebook=self.codebook_similarity,
            )

    @property
    def likeliest_classes(self) -> dict[int, list[int]]:
        """For each document of the last ranking by uncertainty, its likeliest classes in order."""
        return {} if self._uncertainty is None else self._uncertainty.likeliest_classes

    def rank(self, labels: Mapping[int, Label], is_judged: Bools, limit: int) -> list[int]:
        """Retrain on `labels`, and return up to `limit` unjudged documents, the best first."""
        ranking: list[int] = []
        # Until there are two different labels, a description also guides the goal "teach".
        if self._uncertainty is None or len(set(labels.values())) < 2:
            ranking = self._relevance.rank(labels, is_judged, limit).tolist()
        if self._uncertainty is not None and not ranking:
            ranking = self._uncertainty.rank(labels, is_judged, limit).tolist()
        return ranking


def select_next(
    ranking: list[int],
    random_order: Int64s,
    is_judged: Bools,
    unavailable: Container[int],
    turn: int,
    settings: Settings,
    is_read: Bools | None = None,
) -> Selection | None:
    """Select the document for this `turn`, or None if all are judged or `unavailable`.

    A fixed, evenly spaced share of turns takes the next document of `random_order`. So does any
    turn that `ranking` cannot fill. The former also take documents that are judged but not
    `is_read`, so that the random sample still comes from the whole pool after bulk labels.
    """
    is_done = is_judged
    if _is_random_turn(turn, settings.effective_random_share):
        if is_read is not None and not is_judged.all():
            is_done = is_read
    else:
        for document in ranking:
            if not is_judged[document] and document not in unavailable:
                return Selection(document, "teach" if settings.target_class is None else "find")
    for start in range(0, random_order.size, _SCAN_CHUNK):
        chunk = random_order[start : start + _SCAN_CHUNK]
        for document in map(int, chunk[~is_done[chunk]]):
            if document not in unavailable:
                return Selection(document, "random")
    return None


def _is_random_turn(turn: int, share: float) -> bool:
    random_before = int(turn * share + _ROUNDING_TOLERANCE)
    random_after = int((turn + 1) * share + _ROUNDING_TOLERANCE)
    return random_after > random_before
