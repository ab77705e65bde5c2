"""The parameters of `Classifier`, which are derived from the declarations in `ModelOptions`."""

import inspect
import textwrap
from typing import TYPE_CHECKING, Any

from tamis.model.presets import DEFAULT_PRESET, REGISTRY, learner_names, preset_names
from tamis.options.declaration import option, unknown_option
from tamis.options.model import ModelOptions

_DOCSTRING_WIDTH = 96


def set_parameters(estimator: object, params: dict[str, Any]) -> None:
    """Store parameters as attributes. As scikit-learn requires, `fit` checks their values."""
    for name, value in params.items():
        if name not in ModelOptions.declared:
            raise unknown_option(name, ModelOptions.declared)
        setattr(estimator, name, value)


def describe_parameters() -> str:
    """Return the sections of a docstring that list the presets and the parameters."""
    names = {"presets": ", ".join(preset_names()), "learners": ", ".join(learner_names())}
    lines = ["    Presets and learners:"]
    lines += [f"        {name}: {preset.help}." for name, preset in REGISTRY.items()]
    lines += ["", "    Args:"]
    for name, declaration in ModelOptions.declared.items():
        summary = declaration.help.format_map(names)
        text = f"{name}: {summary}. {declaration.details}"
        lines += textwrap.wrap(
            text, _DOCSTRING_WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 12
        )
    return "\n".join(lines)


def _signature() -> inspect.Signature:
    """Return the signature of the constructor, which scikit-learn and `help` read."""
    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter("self", positional)]
    for name, declaration in ModelOptions.declared.items():
        kind = positional if name == "preset" else inspect.Parameter.KEYWORD_ONLY
        parameters.append(
            inspect.Parameter(name, kind, default=declaration.default, annotation=declaration.type)
        )
    return inspect.Signature(parameters, return_annotation=None)


if TYPE_CHECKING:

    class Parameters(ModelOptions):
        """What type checkers see: a keyword and an attribute for each option, with its type."""

        preset: str = option(default=DEFAULT_PRESET, kw_only=False)
        # An estimator has the fields of the options, but not their methods.
        declared = to_dict = given = select = replace = without = None  # type: ignore[assignment]

else:

    class Parameters:
        """What runs. Unlike `ModelOptions`, it is mutable and keeps each value as it was given."""

        def __init__(self, preset=DEFAULT_PRESET, **params):
            defaults = {name: entry.default for name, entry in ModelOptions.declared.items()}
            set_parameters(self, defaults | {"preset": preset} | params)

        __init__.__signature__ = _signature()
