"""`CodebookEntry`: what a codebook says of one class."""

from collections.abc import Iterable
from dataclasses import dataclass

from tamis.errors import TamisError, quoted

MAX_NAME_LENGTH = 500
MAX_TEXT_LENGTH = 20_000
"""The limit on a class's definition, and on its examples together, in characters."""


@dataclass(frozen=True)
class CodebookEntry:
    """What a codebook says of one class."""

    label: str
    """The class as it appears in data: a word or a code."""
    name: str = ""
    """What people call a class whose label is a code."""
    description: str = ""
    examples: tuple[str, ...] = ()
    parent: str = ""
    """The label of the broader class, which need not be a class itself."""

    def as_text(self) -> str:
        """Return the text that a model learns from: a line for the meaning and for each example."""
        meaning = ": ".join(filter(None, (self.name, self.description)))
        return "\n".join(" ".join(line.split()) for line in (meaning, *self.examples) if line)

    def check_lengths(self) -> None:
        """Raise an error if a part is too long to be what it is taken for."""
        for part, text, limit in (
            ("name", self.name, MAX_NAME_LENGTH),
            ("parent", self.parent, MAX_NAME_LENGTH),
            ("definition", self.description, MAX_TEXT_LENGTH),
            ("list of examples", "".join(self.examples), MAX_TEXT_LENGTH),
        ):
            if len(text) > limit:
                raise TamisError(
                    f"The {part} of {quoted([self.label])} has over {limit:,} characters. "
                    "Shorten it."
                )


def clean_examples(examples: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct examples that are not blank, each as one line."""
    return tuple(dict.fromkeys(filter(None, (" ".join(text.split()) for text in examples))))
