"""The static files of the prediction server, some of which the labelling app also serves."""

from pathlib import Path

STATIC_FOLDER = Path(__file__).with_name("static")
SHARED_ASSETS = tuple(STATIC_FOLDER / name for name in ("dom.js", "style.css", "icon.svg"))
