"""Sort piles of text from few labels.

Names are imported on first use, so that `import tamis` and `tamis --help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tamis.errors import TamisError

if TYPE_CHECKING:
    from tamis import fasttext
    from tamis.api import feed
    from tamis.api.ablating import ablate
    from tamis.api.adding import add
    from tamis.api.auditing import audit
    from tamis.api.backups import backup
    from tamis.api.comparing import compare
    from tamis.api.curves import curve
    from tamis.api.distilling import distill
    from tamis.api.embedding import embed
    from tamis.api.evaluating import evaluate
    from tamis.api.explaining import explain
    from tamis.api.exploring import explore
    from tamis.api.exporting import export
    from tamis.api.linking import link
    from tamis.api.predicting import predict
    from tamis.api.preparing import prepare
    from tamis.api.simulating import simulate
    from tamis.api.training import train
    from tamis.api.tuning import tune
    from tamis.model.classifier import Classifier
    from tamis.model.loading import load
    from tamis.web.launching import label
    from tamis.web.serving import serve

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
    "ablate": "tamis.api.ablating",
    "add": "tamis.api.adding",
    "audit": "tamis.api.auditing",
    "backup": "tamis.api.backups",
    "compare": "tamis.api.comparing",
    "curve": "tamis.api.curves",
    "distill": "tamis.api.distilling",
    "embed": "tamis.api.embedding",
    "evaluate": "tamis.api.evaluating",
    "explain": "tamis.api.explaining",
    "explore": "tamis.api.exploring",
    "export": "tamis.api.exporting",
    "label": "tamis.web.launching",
    "link": "tamis.api.linking",
    "load": "tamis.model.loading",
    "predict": "tamis.api.predicting",
    "prepare": "tamis.api.preparing",
    "serve": "tamis.web.serving",
    "simulate": "tamis.api.simulating",
    "train": "tamis.api.training",
    "tune": "tamis.api.tuning",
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
