"""The real command as a process on loopback, and a browser whose network can be slowed or cut."""

import itertools
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import httpx2
import pytest
import uvicorn
from playwright.sync_api import expect

from tamis.serve.listener import listener_url, open_listener
from tamis.web.app import create_app
from tamis.web.state import AppState

expect.set_options(timeout=30_000)


class App:
    def __init__(self, *arguments):
        self.arguments = arguments
        command = [sys.executable, "-m", "tamis", "label", *map(str, arguments), "--no-browser"]
        command += [] if "--port" in command else ["--port", "0"]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True)
        self.link = self.next_link()
        self.url, _, self.token = self.link.partition("#token=")
        self.port = httpx2.URL(self.url).port
        self.client = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)
        self.requests = (f"request {self.process.pid} {n}" for n in itertools.count())

    def next_link(self):
        found = re.search(r"http://\S+", self.process.stdout.readline())
        assert found, self.process.communicate()[1]
        return found[0]

    def call(self, path, body=None, person="ana", **headers):
        usual = {"Tamis-Person": person} | (
            {"Authorization": f"Bearer {self.token}"} if self.token else {}
        )
        method = "GET" if body is None else "POST"
        return self.client.request(method, f"api/{path}", json=body, headers=usual | headers)

    def ask(self, path, body=None, person="ana"):
        response = self.call(path, body, person)
        assert response.status_code == 200, response.text
        return response.json()

    def judging(self, document, classes):
        return {"request": next(self.requests), "document": document, "classes": classes}

    def stop(self, how=signal.SIGINT):
        """Its exit status, and what it wrote to standard error."""
        self.client.close()
        self.process.send_signal(how)
        errors = self.process.communicate(timeout=60)[1]
        return self.process.returncode, errors


@pytest.fixture
def start(folder):
    apps = []

    def started(*arguments):
        apps.append(App(*arguments))
        return apps[-1]

    yield started
    for app in apps:
        if app.process.returncode is None:
            status, errors = app.stop()
            assert (status, "Traceback" in errors) == (0, False), errors


@pytest.fixture
def serve(folder):
    """Serves a project to "ana" from this process, and gives its address. Quicker than `start`."""

    def served(project):
        listener = stack.enter_context(open_listener("127.0.0.1", 0, 0))
        app_state = stack.enter_context(AppState("ana", 1, local=True))
        app_state.open(project)
        config = uvicorn.Config(create_app(app_state), log_config=None, lifespan="off", ws="none")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return listener_url(listener, "127.0.0.1", is_https=False)

    with ExitStack() as stack:
        yield served


@pytest.fixture
def restart(start):
    """Starts an app again with the same command and port, killing it first if it still runs."""

    def restarted(app):
        if app.process.returncode is None:
            app.stop(signal.SIGKILL)
        return start(*app.arguments, *([] if "--port" in app.arguments else ["--port", app.port]))

    return restarted


class Network:
    """Comes between a page's browser, with all its tabs, and the app's API."""

    def __init__(self, page):
        self._page = page
        self._is_cut = False
        self._held_paths = ()
        self._held = []
        page.context.route("**/api/**", self._handle)

    def cut(self):
        """Fail every request to the API. Pages still load, so a test can reload meanwhile."""
        self._is_cut = True

    def hold(self, *paths):
        """Act as a slow server: keep the requests whose paths start like these waiting."""
        self._held_paths = paths

    def wait_until_held(self, count=1):
        for _ in range(1_500):
            if len(self._held) >= count:
                return
            self._page.wait_for_timeout(20)
        pytest.fail(f"Only {len(self._held)} of {count} requests came.")

    def restore(self):
        """End a cut, and let the waiting requests through."""
        self._is_cut = False
        self._held_paths = ()
        while self._held:
            self._held.pop(0).continue_()

    def _handle(self, route):
        if self._is_cut:
            route.abort()
        elif route.request.url.partition("/api/")[2].startswith(self._held_paths):
            self._held.append(route)
        else:
            route.fallback()


@pytest.fixture
def network():
    """`network(page)` gives the page's `Network`."""
    return Network


@pytest.fixture
def visit(browser):
    """Opens a link as a new person would. No page may throw, or break its security policy."""
    contexts, faults = [], []

    def visited(link, **options):
        contexts.append(browser.new_context(**options))
        contexts[-1].on("weberror", lambda event: faults.append(event.error))
        contexts[-1].on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        # This turns interception on. If that waits for a loaded page, it can miss a request.
        contexts[-1].route("**/no-such-file", lambda route: route.abort())
        page = contexts[-1].new_page()
        page.goto(link)
        return page

    yield visited
    for context in contexts:
        context.close()
    assert faults == []
