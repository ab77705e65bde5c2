"""What a project is for, and how its documents are chosen. Nothing here imports a library."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tamis.errors import TamisError
from tamis.options.values import Option, number, one_of, parsed, switch, whole

LONGEST_NOTE, MOST_DOCUMENTS = 10_000, 2_000_000
RULE_ACTIONS, RULE_KINDS = ("block", "show"), ("host", "author", "pattern")
_RANDOM_SHARES = {"find": 0.05, "teach": 0.2, "follow": 0.1}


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
    top: str = "25%"
    """The budget of the reading queue: a share of the unread items, or a count."""
    pages: bool = False
    allow_private: bool = False
    fetch_every: float = 30
    hn_algolia: str = "https://hn.algolia.com/api/v1"
    hn_firebase: str = "https://hacker-news.firebaseio.com/v0"
    feed_import: int | None = None
    """The import that holds the items of all sources."""
    read_before: int = 0
    """The queue has been cleared of the documents before this one."""

    @property
    def sought(self) -> int | None:
        return self.positive if self.goal == "find" else None

    @property
    def share_at_random(self) -> float:
        return _RANDOM_SHARES[self.goal] if self.random_share is None else self.random_share

    def require_use_for_encoder(self) -> None:
        if self.encoder and self.preset != "semantic":
            raise TamisError("Only the semantic preset has an encoder. Give --preset semantic.")

    def model_options(self, threads: int | None) -> dict[str, Any]:
        """The options of `train` that give the project's own model."""
        encoder = {"encoder": self.encoder} if self.preset == "semantic" else {}
        return {"preset": self.preset, "seed": self.seed, "threads": threads} | encoder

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


def _budget(given: Any) -> str:
    text = str(given).replace(" ", "")
    with suppress(ValueError):
        if text.endswith("%") or "." in text:
            return f"{100 * _share(0.0001, 1)(text):g}%"
        return str(whole(1, MOST_DOCUMENTS)(text))
    raise ValueError("a share such as 25%, or a count")


def _base_address(given: Any) -> str:
    if not re.fullmatch(r"https?://[^\s?#]+", text := str(given).strip()):
        raise ValueError("an address that starts with http:// or https://")
    return text.removesuffix("/").removesuffix("/search_by_date")


OPTIONS = {
    "goal": Option(
        "NAME", one_of("find", "teach", "follow"), "find the relevant ones, or teach a classifier"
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


FETCHING = {
    "pages": Option("", switch, "also fetch each linked page, for its text"),
    "allow_private": Option("", switch, "follow links to this machine and to private networks"),
    "hn_algolia": Option("URL", _base_address, "the base address of Hacker News's search"),
    "hn_firebase": Option("URL", _base_address, "the base address of its own API"),
}
RANKING = {
    "top": Option("N", _budget, "how much to show: a share such as 25%% (the default), or a count"),
    **{name: OPTIONS[name] for name in ("description", "random_share", "preset", "encoder")},
}
TIMER = {"fetch_every": Option("MINUTES", number(0, 10_080), "while the app runs; default 30")}
_EVERY = OPTIONS | FETCHING | RANKING | TIMER


def checked(changes: dict[str, Any], known: Mapping[str, Option] = _EVERY) -> dict[str, Any]:
    """The values that were given, from themselves or from their spellings."""
    for name in changes.keys() - known.keys():
        raise TamisError(f'There is no setting "{name}" here. Choose from {", ".join(known)}.')
    return {k: parsed(k, v, known[k].parse) for k, v in changes.items() if v is not None}
