"""Running many fetches concurrently, for callers that are not asynchronous."""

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
# This stays under the 256 open files that macOS allows a process.
_MAX_CONCURRENT = 128
_IDLE_SECONDS = 0.1


def fetch_each(
    fetch: Callable[[Client, _Job], Coroutine[Any, Any, _Result]],
    jobs: Iterable[_Job],
    get_host: Callable[[_Job], str],
    on_idle: Callable[[], None] | None = None,
) -> Iterator[tuple[_Job, _Result | FetchError]]:
    """Run `fetch` for each job, and yield each job with its result or error as soon as it ends.

    The event loop has its own thread, so downloads continue while the caller parses and stores.
    `on_idle` is called, on the caller's thread, each time that no job has ended for a moment.
    """
    waiting = iter(_round_robin(jobs, get_host))
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    client = asyncio.run_coroutine_threadsafe(_open_client(), loop).result()
    running: dict[Future[_Result], _Job] = {}
    try:
        while True:
            for job in islice(waiting, _MAX_CONCURRENT - len(running)):
                running[asyncio.run_coroutine_threadsafe(fetch(client, job), loop)] = job
            if not running:
                return
            ended = wait(running, _IDLE_SECONDS, FIRST_COMPLETED).done
            if on_idle and not ended:
                on_idle()
            for future in ended:
                job = running.pop(future)
                error = future.exception()
                yield job, error if isinstance(error, FetchError) else future.result()
    finally:
        asyncio.run_coroutine_threadsafe(_close_client(client), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _round_robin(jobs: Iterable[_Job], get_host: Callable[[_Job], str]) -> list[_Job]:
    """Order jobs so that hosts take turns, and a host with many jobs delays no other."""
    counts = Counter[str]()

    def position_in_host(job: _Job) -> int:
        host = get_host(job)
        counts[host] += 1
        return counts[host]

    return sorted(jobs, key=position_in_host)


async def _open_client() -> Client:
    """aiohttp's session must be created inside the event loop."""
    return Client()


async def _close_client(client: Client) -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await client.session.close()
