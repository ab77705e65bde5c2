"""The app: its routes behind the guard, its pages, and errors as one line of JSON."""

import mimetypes
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from tamis.errors import TamisError
from tamis.project.connection import StorageError
from tamis.report.page import MAP_SCRIPT, MAP_STYLE
from tamis.serve.assets import SHARED_ASSETS
from tamis.web.auth import Guard
from tamis.web.routes import documents, explore, feeds, progress, project
from tamis.web.state import AppState, identify


def create_app(app_state: AppState) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.state.app_state = app_state
    for routes in (documents, progress, project, feeds, explore):
        app.include_router(routes.router, prefix="/api", dependencies=[Depends(identify)])
    # Windows can have another type on record, and browsers then refuse the modules.
    mimetypes.add_type("text/javascript", ".js")
    for shared in (*SHARED_ASSETS, MAP_SCRIPT, MAP_STYLE):
        app.add_route(f"/{shared.name}", FileResponse(shared))  # type: ignore[arg-type]
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for kind in (TamisError, HTTPException, RequestValidationError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _as_json)
    return Guard(app, local=app_state.local)


async def _as_json(request: Request, error: Exception) -> JSONResponse:
    """503 says that the same request may work later."""
    status, message = 503 if isinstance(error, StorageError) else 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = f"{first['loc'][-1]}: {first['msg']}."
    elif isinstance(error, OSError):
        status, message = 507, f"{error.strerror}. Check the server's free space and permissions."
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
