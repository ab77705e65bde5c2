"""What the running app holds: the open project, if there is one yet, and who is asking."""

import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from tamis.data.files import AnyPath
from tamis.project.session import Session
from tamis.web.auth import Person, person_by_name, person_by_token
from tamis.web.services.classifier import ClassifierService
from tamis.web.services.explore import ExploreService
from tamis.web.services.feeds import FeedService

_Parts = tuple[Session, ClassifierService, FeedService, ExploreService]


class AppState(ExitStack):
    """Use it in a `with` block, which closes the project and removes uploads."""

    def __init__(self, name: str, threads: int | None, *, local: bool) -> None:
        super().__init__()
        self.name, self.threads, self.local = name, threads, local
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tamis-")))
        self.opening = threading.Lock()
        self._open: _Parts | None = None

    @property
    def is_open(self) -> bool:
        return self._open is not None

    @property
    def session(self) -> Session:
        return self._opened()[0]

    @property
    def classifier_service(self) -> ClassifierService:
        return self._opened()[1]

    @property
    def feeds(self) -> FeedService:
        return self._opened()[2]

    @property
    def explore_service(self) -> ExploreService:
        return self._opened()[3]

    def open(self, project: AnyPath) -> None:
        session = self.enter_context(Session(project, self.threads))
        feeds = self.enter_context(FeedService(session, self.threads))
        self._open = (
            session,
            ClassifierService(session),
            feeds,
            ExploreService(session, self.threads),
        )

    def _opened(self) -> _Parts:
        if self._open is None:
            raise HTTPException(409, "No project is open. Reload the page.")
        return self._open


async def _room(request: Request) -> AppState:
    app_state: AppState = request.app.state.app_state
    return app_state


def identify(request: Request) -> Person:
    app_state: AppState = request.app.state.app_state
    if app_state.local:
        return person_by_name(app_state.name, request.headers)
    return person_by_token(app_state.session, request.headers)


CurrentState = Annotated[AppState, Depends(_room)]
Who = Annotated[Person, Depends(identify)]
