"""Work that takes seconds, done on a thread of its own while a page asks again and again."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from tamis.errors import Abandoned, TamisError
from tamis.progress import Progress

Answer = dict[str, Any]
# A quick answer is worth waiting for. After this, the page asks again.
_SECONDS_WAITED = 0.5


class Job:
    """It starts at once. If it fails, its answer has only a `reason`, which a page can show."""

    def __init__(self, key: Any, work: Callable[[Progress], Answer], failure: str) -> None:
        """`key` says what it was asked for, and `failure` what to say of an error with no words."""
        self.key, self.status, self.abandoned = key, "Reading the pile", False
        self.answer: Answer = {}
        self._ended = threading.Event()
        threading.Thread(target=self._run, args=[work, failure], daemon=True).start()

    def has_ended(self, *, patient: bool = False) -> bool:
        return self._ended.wait(_SECONDS_WAITED if patient else 0)

    def _run(self, work: Callable[[Progress], Answer], failure: str) -> None:
        try:
            self.answer = work(self._progress)
        except Abandoned:
            self.answer = {"reason": "Somebody has asked for something else meanwhile."}
        except TamisError as error:
            self.answer = {"reason": str(error)}
        except Exception:
            logging.getLogger("tamis").exception(failure)
            self.answer = {"reason": f"{failure} The terminal says why."}
        self._ended.set()

    def _progress(self, task: str, share: float | None) -> None:
        if self.abandoned:
            raise Abandoned
        self.status = task if share is None else f"{task} ({share:.0%})"
