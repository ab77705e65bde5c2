"""What a project is for, and how its documents are chosen. Nothing here imports a library."""

from dataclasses import dataclass, field
from typing import Any

from tamis.errors import TamisError
from tamis.model.options import Option, number, one_of, parsed, switch, whole

LONGEST_NOTE = 10_000
_RANDOM_SHARES = {"find": 0.05, "teach": 0.2}


@dataclass(frozen=True)
class Settings:
    fields: dict[str, str] = field(default_factory=dict)
    """The columns that the model reads, each with its kind: text, category or url."""
    goal: str = "teach"
    positive: int | None = None
    """The class that `find` looks for."""
    multi_label: bool = False
    description: str = ""
    preset: str = "balanced"
    encoder: str | None = None
    recall: float = 0.95
    confidence: float = 0.95
    overlap: float = 0.0
    random_share: float | None = None
    seed: int = 0

    @property
    def sought(self) -> int | None:
        return self.positive if self.goal == "find" else None

    @property
    def share_at_random(self) -> float:
        return _RANDOM_SHARES[self.goal] if self.random_share is None else self.random_share

    def columns(self, kind: str) -> list[str]:
        return [name for name in self.fields if self.fields[name] == kind]


def _share(least: float, most: float) -> Any:
    def parse(given: Any) -> Any:
        text = str(given).strip()
        if text.endswith("%"):
            return number(100 * least, 100 * most)(text[:-1]) / 100
        return number(least, most)(given)

    return parse


def _text(given: Any) -> str:
    if not isinstance(given, str) or len(given) > LONGEST_NOTE:
        raise ValueError(f"text of at most {LONGEST_NOTE:,} characters")
    return given.strip()


OPTIONS = {
    "goal": Option(
        "NAME", one_of("find", "teach"), "find the relevant ones, or teach a classifier"
    ),
    "description": Option("TEXT", _text, "what you are looking for, to order the pile at first"),
    "preset": Option("NAME", one_of("fast", "balanced", "semantic"), "semantic adds an encoder"),
    "encoder": Option("NAME", str, "for semantic: multilingual, large, a hub name or a folder"),
    "recall": Option("SHARE", _share(0.5, 1), "the recall at which to stop; default 0.95"),
    "confidence": Option("SHARE", _share(0.6, 0.999), "how sure to be of that; default 0.95"),
    "random_share": Option("SHARE", _share(0, 1), "how many documents are drawn at random"),
    "overlap": Option("SHARE", _share(0, 1), "how many documents two people label; default 0"),
    "multi_label": Option("", switch, "a document can have several classes"),
    "seed": Option("N", whole(0, 2**63 - 1), "fixes the random order; default 0"),
}


def checked(changes: dict[str, Any]) -> dict[str, Any]:
    """The values that were given, from themselves or from their spellings."""
    for name in changes.keys() - OPTIONS.keys():
        raise TamisError(f'A project has no setting "{name}". Choose from {", ".join(OPTIONS)}.')
    return {k: parsed(k, v, OPTIONS[k].parse) for k, v in changes.items() if v is not None}
