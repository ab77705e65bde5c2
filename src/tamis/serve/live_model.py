"""The model that `serve` answers with: its file is watched, and waiting requests share a batch."""

import asyncio
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tamis.errors import TamisError
from tamis.model.decision import top_classes
from tamis.model.fitted import FittedModel
from tamis.model.linear import LinearModel

Columns = dict[str, list[str]]
Answers = list[dict[str, Any]]

_SECONDS_BETWEEN_LOOKS = 0.25
# A linear model gets through this much in about a millisecond, which is less than a thread costs.
_QUICK_CHARACTERS = 100_000


@dataclass(frozen=True)
class Loaded:
    classifier: FittedModel
    columns: list[str]
    texts: list[str]
    """The columns that are texts."""
    time: float

    def answers(self, columns: Columns, top: int) -> Answers:
        size = self.classifier.decision.max_batch_rows
        starts = range(0, len(columns[self.columns[0]]), size)
        batches = (
            {name: cells[at : at + size] for name, cells in columns.items()} for at in starts
        )
        return [answer for batch in batches for answer in self._answers(batch, top)]

    def _answers(self, columns: Columns, top: int) -> Answers:
        decision, logits = self.classifier.decision, self.classifier.logits(columns)
        shares, chosen = decision.probabilities(logits), decision.choose(logits)
        pairs = zip(
            decision.label_values(chosen), decision.confidence(shares, chosen).tolist(), strict=True
        )
        answers = [{"prediction": label, "confidence": sure} for label, sure in pairs]
        if decision.positive is not None:
            for answer, share in zip(answers, shares[:, decision.positive].tolist(), strict=True):
                answer["probability"] = share
        if top:
            best, chances = top_classes(shares, top)
            rows = zip(answers, decision.classes[best].tolist(), chances.tolist(), strict=True)
            for answer, *ranked in rows:
                answer["top"] = [
                    {"label": k, "probability": p} for k, p in zip(*ranked, strict=True)
                ]
        return answers


class _Waiting(NamedTuple):
    model: Loaded
    columns: Columns
    answers: asyncio.Future[Answers]


class ModelWatcher:
    """Use it in a `with` block. A file that cannot be loaded leaves the last model in place."""

    def __init__(
        self, path: Path, load: Callable[[], FittedModel], say: Callable[[str], None]
    ) -> None:
        self._path, self._load, self._say = path, load, say
        self._stamp, self._stopped = self._looked(), threading.Event()
        self.model, self.reloads = self._loaded(), 0
        self.trouble: str | None = None
        self._waiting: list[_Waiting] = []

    def __enter__(self) -> "ModelWatcher":
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    async def answers(self, model: Loaded, columns: Columns, size: int, top: int) -> Answers:
        """`size` is that of the request. A row's answer does not depend on its batch."""
        classifier = model.classifier
        if (
            top
            or size > _QUICK_CHARACTERS
            or type(classifier.scorer) is not LinearModel
            or classifier.config.options.resolve_pronouns
        ):
            return await asyncio.to_thread(model.answers, columns, top)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            # It runs after the requests that came with this one have been read, and waits for none.
            loop.call_soon(self._answer_waiting)
        self._waiting.append(waiting := _Waiting(model, columns, loop.create_future()))
        return await waiting.answers

    def _answer_waiting(self) -> None:
        every, self._waiting = self._waiting, []
        for model in {id(one.model): one.model for one in every}.values():
            batch = [one for one in every if one.model is model and not one.answers.done()]
            try:
                columns = {
                    name: [cell for one in batch for cell in one.columns[name]]
                    for name in model.columns
                }
                answers, start = model.answers(columns, 0), 0
                for one in batch:
                    stop = start + len(one.columns[model.columns[0]])
                    one.answers.set_result(answers[start:stop])
                    start = stop
            except Exception as error:
                for one in batch:
                    one.answers.set_exception(error)

    def _watch(self) -> None:
        while not self._stopped.wait(_SECONDS_BETWEEN_LOOKS):
            if (stamp := self._looked()) == self._stamp:
                continue
            self._stamp = stamp
            try:
                self.model, self.trouble, self.reloads = self._loaded(), None, self.reloads + 1
                self._say(f"Loaded the new {self._path.name}.")
            except (TamisError, OSError, MemoryError) as error:
                self.trouble = "The model file was replaced, and the new one cannot be loaded."
                self._say(f"Kept the last model. {error}")

    def _loaded(self) -> Loaded:
        """The first answer is slow, so it is asked for here."""
        classifier = self._load()
        columns = list(dict.fromkeys(field.column for field in classifier.fields))
        texts = [field.column for field in classifier.fields if field.kind == "text"]
        model = Loaded(classifier, columns, texts, time.time())
        model.answers({name: ["an unheardofword"] for name in columns}, 0)
        return model

    def _looked(self) -> Any:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
