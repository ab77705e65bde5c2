"""A background job: slow work that runs on its own thread while a page polls for the result."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from tamis.errors import Abandoned, TamisError
from tamis.progress import Progress
from tamis.project.active_learning.retrainer import READING_STATUS

JobResult = dict[str, Any]
# A request waits this long for a quick job. After that, the page polls.
_WAIT_SECONDS = 0.5


class Job:
    """Starts `work` at once. If that fails, the result has only a `reason` to show the user."""

    def __init__(self, key: Any, work: Callable[[Progress], JobResult], failure: str) -> None:
        """`key` identifies the inputs, and `failure` is the message for an unexpected error."""
        self.key = key
        self.status = READING_STATUS
        self.result: JobResult = {}
        self._is_cancelled = False
        self._done = threading.Event()
        threading.Thread(target=self._run, args=[work, failure], daemon=True).start()

    def is_done(self, *, wait: bool = False) -> bool:
        """Return whether the job has ended, with `wait` after giving it a moment to."""
        return self._done.wait(_WAIT_SECONDS if wait else 0)

    def cancel(self) -> None:
        """Stop the job when it next reports progress."""
        self._is_cancelled = True

    def _run(self, work: Callable[[Progress], JobResult], failure: str) -> None:
        try:
            self.result = work(self._report_progress)
        except Abandoned:
            self.result = {"reason": "A newer request has replaced this one."}
        except TamisError as error:
            self.result = {"reason": str(error)}
        except Exception:
            logging.getLogger("tamis").exception(failure)
            self.result = {"reason": f"{failure} The server's terminal shows why."}
        self._done.set()

    def _report_progress(self, task: str, share: float | None) -> None:
        if self._is_cancelled:
            raise Abandoned
        self.status = task if share is None else f"{task} ({share:.0%})"
