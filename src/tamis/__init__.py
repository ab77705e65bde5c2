"""Sort piles of text from few labels.

Names are imported on first use, so that `import tamis` and `tamis --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tamis.errors import TamisError

if TYPE_CHECKING:
    from tamis import fasttext
    from tamis.api import feed
    from tamis.api.ablate import ablate
    from tamis.api.add import add
    from tamis.api.audit import audit
    from tamis.api.backup import backup
    from tamis.api.compare import compare
    from tamis.api.curve import curve
    from tamis.api.distill import distill
    from tamis.api.embed import embed
    from tamis.api.evaluate import evaluate
    from tamis.api.explain import explain
    from tamis.api.explore import explore
    from tamis.api.export import export
    from tamis.api.link import link
    from tamis.api.predict import predict
    from tamis.api.prepare import prepare
    from tamis.api.simulate import simulate
    from tamis.api.train import train
    from tamis.api.tune import tune
    from tamis.model.classifier import Classifier, load
    from tamis.serve.server import serve
    from tamis.web.label import label

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "TamisError",
    "ablate",
    "add",
    "audit",
    "backup",
    "compare",
    "curve",
    "distill",
    "embed",
    "evaluate",
    "explain",
    "explore",
    "export",
    "fasttext",
    "feed",
    "label",
    "link",
    "load",
    "predict",
    "prepare",
    "serve",
    "simulate",
    "train",
    "tune",
]

_MODULES = {"feed": "tamis.api.feed", "fasttext": "tamis.fasttext"}
_HOMES = {
    "Classifier": "tamis.model.classifier",
    "ablate": "tamis.api.ablate",
    "add": "tamis.api.add",
    "audit": "tamis.api.audit",
    "backup": "tamis.api.backup",
    "compare": "tamis.api.compare",
    "curve": "tamis.api.curve",
    "distill": "tamis.api.distill",
    "embed": "tamis.api.embed",
    "evaluate": "tamis.api.evaluate",
    "explain": "tamis.api.explain",
    "explore": "tamis.api.explore",
    "export": "tamis.api.export",
    "label": "tamis.web.label",
    "link": "tamis.api.link",
    "load": "tamis.model.classifier",
    "predict": "tamis.api.predict",
    "prepare": "tamis.api.prepare",
    "serve": "tamis.serve.server",
    "simulate": "tamis.api.simulate",
    "train": "tamis.api.train",
    "tune": "tamis.api.tune",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(_MODULES[name])
    if name not in _HOMES:
        raise AttributeError(f"module 'tamis' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
