"""Which document comes next. The web app and `simulate` both choose through this."""

from collections.abc import Container, Mapping
from itertools import chain

from tamis.native.arrays import Bools, Int64s
from tamis.project.finding import Finder
from tamis.project.ledger import Label
from tamis.project.pile import Pile
from tamis.project.settings import Settings
from tamis.project.teaching import Teacher

_LOOKED_AT_ONCE = 1_024


class Ranker:
    """A model for a project's goal, which `rank` trains again."""

    def __init__(self, pile: Pile, settings: Settings) -> None:
        self._sought = settings.sought
        self._teacher = None
        if self._sought is None:
            self._teacher = Teacher(pile, settings.seed, multi_label=settings.multi_label)
        self._finder = Finder(pile, settings.description, settings.seed)

    def rank(self, labels: Mapping[int, Label], taken: Bools, most: int) -> list[int]:
        """The best documents that are not `taken`, if there is anything to go by."""
        if self._teacher is None:
            relevant = {document: self._sought in label for document, label in labels.items()}
            return list(self._finder.rank(relevant, taken, most).tolist())
        # Until there are two labels to tell apart, a description leads.
        led = self._finder.rank({}, taken, most) if len(set(labels.values())) < 2 else ()
        return list((led if len(led) else self._teacher.rank(labels, taken, most)).tolist())  # type: ignore[union-attr]


def choose(
    ranked: list[int],
    order: Int64s,
    taken: Bools,
    held: Container[int],
    turn: int,
    settings: Settings,
) -> tuple[int, str] | None:
    """The document for this `turn`, and how it was chosen. None if all are `taken` or `held`.

    A fixed share of turns goes to the random `order`, and so does any that `ranked` cannot fill.
    """
    share = settings.share_at_random
    at_random = int((turn + 1) * share + 1e-9) > int(turn * share + 1e-9)
    parts = (order[at : at + _LOOKED_AT_ONCE] for at in range(0, order.size, _LOOKED_AT_ONCE))
    options = chain(
        ((document, settings.goal) for document in ([] if at_random else ranked)),
        ((int(document), "random") for part in parts for document in part[~taken[part]]),
    )
    return next(((n, how) for n, how in options if not taken[n] and n not in held), None)
