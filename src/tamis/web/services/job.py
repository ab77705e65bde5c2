"""Slow work that runs on its own thread, and results that say which version they reflect."""

import logging
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from tamis.errors import JobCancelled, TamisError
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

    def is_done(self, *, wait: bool = False, seconds: float = _WAIT_SECONDS) -> bool:
        """Return whether the job has ended, with `wait` after giving it a moment to."""
        return self._done.wait(seconds if wait else 0)

    def cancel(self) -> None:
        """Stop the job when it next reports progress."""
        self._is_cancelled = True

    def _run(self, work: Callable[[Progress], JobResult], failure: str) -> None:
        try:
            self.result = work(self._report_progress)
        except JobCancelled:
            self.result = {"reason": "A newer request has replaced this one."}
        except TamisError as error:
            self.result = {"reason": str(error)}
        except Exception:
            logging.getLogger("tamis").exception(failure)
            self.result = {"reason": f"{failure} The server's terminal shows why."}
        self._done.set()

    def _report_progress(self, task: str, share: float | None) -> None:
        if self._is_cancelled:
            raise JobCancelled
        self.status = task if share is None else f"{task} ({share:.0%})"


class LatestResult:
    """The newest finished result of one computation, which runs again when its inputs change.

    At most one job runs at a time. It is left to finish even if its inputs are out of date, so
    results keep coming while people label without a pause.
    """

    def __init__(
        self,
        work: Callable[[Progress], JobResult],
        failure: str,
        wait_seconds: float = _WAIT_SECONDS,
    ) -> None:
        """`work` reads the project as it is when the job starts. `failure` is as for `Job`.

        `get` waits for a job for at most `wait_seconds`.
        """
        self._wait_seconds = wait_seconds
        self._work = work
        self._failure = failure
        self._lock = threading.Lock()
        self._job: Job | None = None
        self._finished: Job | None = None

    def get(self, version: int, inputs: Any, *, scope: Any = None, wait: bool = True) -> JobResult:
        """Return the newest result with the `version` that it reflects, and `working` if behind.

        Read `version`, the project's, before `inputs`, which is whatever the result depends on.
        An older result is withheld if it had another `scope`, such as other class names. Without
        `wait`, an older result that is no failure is returned at once.
        """
        with self._lock:
            if self._job is not None and self._job.is_done():
                self._finished = self._job
            is_idle = self._job is self._finished
            if is_idle and (self._job is None or not self._job.key.matches(inputs, scope)):
                self._job = Job(_ResultKey(version, inputs, scope), self._work, self._failure)
            job = self._job
            finished = self._finished
        assert job is not None
        has_older_result = finished is not None and "reason" not in finished.result
        if job.is_done(wait=wait or not has_older_result, seconds=self._wait_seconds):
            finished = job
        if finished is None or finished.key.scope != scope:
            return {"working": True}
        if finished.key.matches(inputs, scope):
            # Whatever has changed since the job began does not affect its result.
            return finished.result | {"version": version, "working": False}
        return finished.result | {"version": finished.key.version, "working": True}


class _ResultKey(NamedTuple):
    version: int
    inputs: Any
    scope: Any

    def matches(self, inputs: Any, scope: Any) -> bool:
        return bool(self.inputs == inputs and self.scope == scope)
