"""Start the labelling app, and a browser to drive it."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import httpx2
from playwright.sync_api import Page, sync_playwright

from benchmarks.common.processes import TAMIS


class App(NamedTuple):
    url: str
    pid: int

    def connect(self, person: str) -> httpx2.Client:
        """Return a client of the app's API, which acts as this person."""
        return httpx2.Client(base_url=self.url, headers={"Tamis-Person": person}, timeout=120)

    def wait_for_ranking(self) -> None:
        """Return once the app has ranked its documents for the first time."""
        with self.connect("watcher") as client:
            while client.get("api/state").json()["learnt"] < 0:
                time.sleep(0.1)


@contextmanager
def run_server(command: list, **environment: str) -> Iterator[subprocess.Popen]:
    """Run a server, and kill it and its workers at the end."""
    with subprocess.Popen(
        command,
        env=os.environ | environment,
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            # ASReview LAB does not stop by itself while a browser is connected.
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def run_app(*arguments: object) -> Iterator[App]:
    """Run `tamis label` with these arguments, on a free port."""
    with run_server([*TAMIS, "label", *arguments, "--port", "0", "--no-browser"]) as process:
        yield App(re.search(r"http\S+", process.stdout.readline())[0], process.pid)


@contextmanager
def open_page() -> Iterator[Page]:
    """Open a page in a Chromium that can reach only this machine."""
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=chromium, args=[offline]).new_page()
