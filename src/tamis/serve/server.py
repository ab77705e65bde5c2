"""`tamis.serve`: answer requests with a model until it is interrupted."""

import os
import secrets
from pathlib import Path

from tamis.data.files import AnyPath
from tamis.errors import TamisError
from tamis.model.fitted import FittedModel
from tamis.model.serialization.reader import read_model
from tamis.options.values import parsed, size, whole
from tamis.report.calibration import describe_calibration
from tamis.serve.app import Limits, PredictionApp
from tamis.serve.listener import listener_url, open_listener, print_note, run_app
from tamis.serve.live_model import ModelWatcher
from tamis.serve.security import LOOPBACK

_USUAL_PORT, _SHORTEST_TOKEN = 8000, 16


def serve(
    model: AnyPath,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    token: str | None = None,
    max_body: int | str = "10MB",
    max_batch: int = 10_000,
    positive: object = None,
    threshold: float | None = None,
    encoder: AnyPath | None = None,
    threads: int | None = None,
) -> None:
    """Beyond this machine, requests need the `token`: by default TAMIS_TOKEN, or else a new one."""
    body, batch = parsed("max_body", max_body, size(100)), parsed("max_batch", max_batch, whole(1))
    local, given = host in LOOPBACK, token or os.environ.get("TAMIS_TOKEN")
    if given and not (len(given) >= _SHORTEST_TOKEN and given.isascii() and given.isprintable()):
        raise TamisError(
            f"The token is too easy to guess. Give {_SHORTEST_TOKEN} ASCII characters or more."
        )
    token = given or (None if local else secrets.token_urlsafe(24))

    def loaded() -> FittedModel:
        classifier = read_model(model, encoder=encoder).with_overrides(positive, threshold, threads)
        for note in describe_calibration(classifier.calibrated):
            print_note(note)
        return classifier

    with (
        ModelWatcher(Path(model).expanduser(), loaded, print_note) as served,
        open_listener(host, _USUAL_PORT if port is None else port, _USUAL_PORT) as listener,
    ):
        link = listener_url(listener) + (f"#token={token}" if token and not given else "")
        print(f"Serving {model} at {link}", flush=True)
        if token:
            print_note(
                "Requests need the header Authorization: Bearer TOKEN, which travels unencrypted."
            )
        print_note('POST {"texts": ["..."]} to /predict. Press Ctrl-C to stop.')
        # With a token, a proxy in front may call it by any name.
        run_app(
            PredictionApp(served, Limits(body, batch), token, local=local and not token), listener
        )
