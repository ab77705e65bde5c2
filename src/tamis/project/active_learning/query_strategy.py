"""Which document comes next. The web app and `simulate` both choose through this."""

from collections.abc import Container, Mapping
from itertools import chain

from tamis.native.arrays import Bools, Int64s
from tamis.project.active_learning.feature_matrix import FeatureMatrix
from tamis.project.active_learning.relevance_sampling import RelevanceSampler
from tamis.project.active_learning.uncertainty_sampling import UncertaintySampler
from tamis.project.annotations import Label
from tamis.project.settings import Settings

_LOOKED_AT_ONCE = 1_024


class Ranker:
    """A model for a project's goal, which `rank` trains again."""

    def __init__(
        self, feature_matrix: FeatureMatrix, settings: Settings, threads: int | None = 1
    ) -> None:
        self._finder = RelevanceSampler(feature_matrix, settings, threads)
        self._teacher = None
        if settings.sought is None:
            self._teacher = UncertaintySampler(
                feature_matrix, settings.seed, multi_label=settings.multi_label
            )

    def rank(self, labels: Mapping[int, Label], is_judged: Bools, most: int) -> list[int]:
        """The best documents that are not `is_judged`, if there is anything to go by."""
        # A description leads `teach` too, until there are two labels to tell apart.
        finding = self._teacher is None or len(set(labels.values())) < 2
        ranked = self._finder.rank(labels, is_judged, most).tolist() if finding else []
        if self._teacher is not None and not ranked:
            ranked = self._teacher.rank(labels, is_judged, most).tolist()
        return list(ranked)


def choose(
    ranked: list[int],
    order: Int64s,
    is_judged: Bools,
    held: Container[int],
    turn: int,
    settings: Settings,
) -> tuple[int, str] | None:
    """The document for this `turn`, and how it was chosen. None if all are `is_judged` or `held`.

    A fixed share of turns goes to the random `order`, and so does any that `ranked` cannot fill.
    """
    share = settings.share_at_random
    at_random = int((turn + 1) * share + 1e-9) > int(turn * share + 1e-9)
    parts = (order[at : at + _LOOKED_AT_ONCE] for at in range(0, order.size, _LOOKED_AT_ONCE))
    how = "teach" if settings.sought is None else "find"
    options = chain(
        ((document, how) for document in ([] if at_random else ranked)),
        ((int(document), "random") for part in parts for document in part[~is_judged[part]]),
    )
    return next(((n, way) for n, way in options if not is_judged[n] and n not in held), None)
