"""What a reader likes: one SVM on a shelf that is featurised once, so that a label costs little."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from tamis.data.cells import as_text, joined
from tamis.features import strings
from tamis.features.index import Index
from tamis.features.ngrams import keys_of
from tamis.features.settings import FeatureSettings
from tamis.features.stems import reduced
from tamis.features.tokens import readable, tokenise
from tamis.feeds.shelf import Shelf
from tamis.learners.growing import Growing
from tamis.model.classifier import Classifier
from tamis.model.views import View, Views
from tamis.native.arrays import Array, Bools, Float32s, Int64s, ranks_within
from tamis.project.pile import Pile, with_meaning
from tamis.project.settings import Settings

FEWEST_LABELS = 5
"""Of each kind, before the model takes over."""
_COST, _STEM, _NGRAMS = 0.1, "english", 1
_CHARACTERS_READ, _MOST_TERMS, _ROWS_SPELT = 3_000, 1_000_000, 3_000


@dataclass(frozen=True)
class Weight:
    kind: str
    """Either word or host, or the name of a category such as author."""
    name: str
    weight: float


class Interests:
    def __init__(self, shelf: Shelf, settings: Settings, threads: int | None = None) -> None:
        self._shelf, self._seed = shelf, settings.seed
        self.pile = _featurised(shelf, settings, threads)
        if settings.preset == "semantic" and shelf.documents.size:
            self.pile = with_meaning(self.pile, settings.encoder, threads, lambda share: None)

    def learn(self, rows: Int64s, liked: Bools) -> Float32s:
        """Weights from these rows of the shelf. Likes and dislikes count the same in all."""
        share = liked.mean()
        costs = _COST / 2 / np.where(liked, share, 1 - share)
        return Growing(*self.pile.features, self._seed).learn(rows, liked, costs)

    def scores(self, weights: Float32s, rows: Int64s) -> Float32s:
        return self.pile.features.rows.dots(weights, rows)

    def reasons(self, weights: Float32s, rows: Int64s, most: int) -> list[list[Weight]]:
        """For each row, the terms that raise its score most."""
        words = self.pile.words.rows.take(rows)
        shares, owners = words.values * weights[words.columns], words.owners()
        ranks = ranks_within(shares.astype(np.float64), owners)
        best = ((ranks < 3 * most) & (shares > 0)).nonzero()[0]
        best = best[np.argsort(ranks[best], kind="stable")]
        found: list[dict[tuple[str, str], Weight]] = [{} for _ in rows]
        named = self._named(words.columns[best], shares[best], rows)
        for owner, one in zip(owners[best].tolist(), named, strict=True):
            if one is not None and len(found[owner]) < most:
                found[owner].setdefault((one.kind, one.name), one)
        return [list(some.values()) for some in found]

    def weights_of(self, weights: Float32s, rows: Int64s) -> list[Weight]:
        """Those of the terms that are in at least two of these rows, the highest first."""
        counts = np.bincount(self.pile.words.rows.take(rows).columns)
        columns = (counts > 1).nonzero()[0]
        columns = columns[np.argsort(-weights[columns], kind="stable")]
        return list(filter(None, self._named(columns, weights[columns], rows)))

    def _named(self, columns: Array, weights: Float32s, rows: Int64s) -> list[Weight | None]:
        """None for what would tell a reader nothing."""
        names = self._names(np.unique(columns), rows)
        return [
            Weight(*names[column], weight) if column in names else None
            for column, weight in zip(columns.tolist(), weights.tolist(), strict=True)
        ]

    def _names(self, columns: Array, rows: Int64s) -> dict[int, tuple[str, str]]:
        """The kind and name of each. Stems are shown as these rows spell them."""
        found: dict[int, tuple[str, str]] = {}
        if (layout := self.pile.layout) is None or not columns.size:
            return found
        spellings = self._spellings(rows, layout.settings)
        for part, (start, stop) in zip(layout.fields, pairwise(layout.starts), strict=False):
            own = columns[(start <= columns) & (columns < stop)]
            terms = part.vocabulary.lexicon.terms.take(own - start).to_list()
            for column, term in zip(own.tolist(), terms, strict=True):
                if part.field.kind == "text":
                    found[column] = "word", readable(spellings.get(term, term))
                elif part.field.kind == "category":
                    found[column] = part.field.column, term.strip()
                elif term.startswith(" host:"):
                    found[column] = "host", term.removeprefix(" host:")
        return found

    def _spellings(self, rows: Int64s, settings: FeatureSettings) -> dict[str, str]:
        """The commonest word of each stem."""
        words = tokenise(strings.for_tokenising(self.pile.texts.gather(rows[:_ROWS_SPELT])))
        numbers, firsts = Index().add(keys_of(words.units))
        rarest_first = firsts[np.argsort(-np.bincount(numbers), kind="stable")[::-1]]
        stems, spelt = (one.units.take(rarest_first) for one in (reduced(words, settings), words))
        return dict(zip(stems.to_list(), spelt.to_list(), strict=True))


def _featurised(shelf: Shelf, settings: Settings, threads: int | None) -> Pile:
    cells = {name: as_text(column).fill_null("") for name, column in shelf.fields.to_dict().items()}
    # An empty field would only shorten every row.
    frame = pl.DataFrame(
        {n: c.str.head(_CHARACTERS_READ) for n, c in cells.items() if (c != "").any()}
    )
    roles = {k: [n for n in settings.columns(k) if n in frame] for k in ("text", "category", "url")}
    if not frame.width:
        return Pile.of_nothing(pl.repeat("", shelf.documents.size, eager=True))
    # To have no link says something too.
    frame = frame.with_columns(frame[name].replace("", "(no link)") for name in roles["url"])
    model = Classifier("fast", ngrams=_NGRAMS, stem=_STEM, edges=False, threads=threads)
    views = Views(model.set_params(**roles).count(frame), _MOST_TERMS, joined=True)
    texts = joined(frame, roles["text"])
    if "terms" not in views.matrices:
        return Pile.of_nothing(texts)
    words = View(views.matrices["terms"].rows.at_length(1), views.matrices["terms"].width)
    return Pile(texts, words, words, views.layout)
