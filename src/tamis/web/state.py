"""What the running app holds: the open project, if there is one yet, and who is asking."""

import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from tamis.data.files import AnyPath
from tamis.project.session import Desk
from tamis.web.access import Person, person_by_name, person_by_token
from tamis.web.services.classifier import Insight
from tamis.web.services.explore import Surveyor
from tamis.web.services.feeds import FeedDesk

_Parts = tuple[Desk, Insight, FeedDesk, Surveyor]


class Room(ExitStack):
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
    def desk(self) -> Desk:
        return self._opened()[0]

    @property
    def insight(self) -> Insight:
        return self._opened()[1]

    @property
    def feeds(self) -> FeedDesk:
        return self._opened()[2]

    @property
    def surveyor(self) -> Surveyor:
        return self._opened()[3]

    def open(self, project: AnyPath) -> None:
        desk = self.enter_context(Desk(project, self.threads))
        feeds = self.enter_context(FeedDesk(desk, self.threads))
        self._open = desk, Insight(desk), feeds, Surveyor(desk, self.threads)

    def _opened(self) -> _Parts:
        if self._open is None:
            raise HTTPException(409, "No project is open. Reload the page.")
        return self._open


async def _room(request: Request) -> Room:
    room: Room = request.app.state.room
    return room


def identify(request: Request) -> Person:
    room: Room = request.app.state.room
    if room.local:
        return person_by_name(room.name, request.headers)
    return person_by_token(room.desk, request.headers)


InRoom = Annotated[Room, Depends(_room)]
Who = Annotated[Person, Depends(identify)]
