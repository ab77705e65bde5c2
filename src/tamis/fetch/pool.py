"""Many fetches at once, for callers that are not asynchronous."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any, TypeVar

from tamis.fetch.client import Client, FetchError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
# Under the 256 open files that macOS allows a process.
_AT_ONCE = 128


def fetch_each(
    work: Callable[[Client, _Job], Coroutine[Any, Any, _Result]],
    jobs: Iterable[_Job],
    host: Callable[[_Job], str],
) -> Iterator[tuple[_Job, _Result | FetchError]]:
    """Each job with its result, as soon as it is done. Hosts take turns, so none holds up the rest.

    The network has a thread of its own, and goes on while the caller parses and stores.
    """
    turns = Counter[str]()

    def turn(job: _Job) -> int:
        turns[name := host(job)] += 1
        return turns[name]

    waiting, loop = iter(sorted(jobs, key=turn)), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    client = asyncio.run_coroutine_threadsafe(_opened(), loop).result()
    running: dict[Future[_Result], _Job] = {}
    try:
        while True:
            for job in islice(waiting, _AT_ONCE - len(running)):
                running[asyncio.run_coroutine_threadsafe(work(client, job), loop)] = job
            if not running:
                return
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                error = done.exception()
                yield running.pop(done), error if isinstance(error, FetchError) else done.result()
    finally:
        asyncio.run_coroutine_threadsafe(_closed(client), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _opened() -> Client:
    return Client()


async def _closed(client: Client) -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)
    await client.session.close()
