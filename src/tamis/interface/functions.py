"""Turn a function of one `Options` object into a public function with real keywords."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from tamis.interface.help import document_arguments
from tamis.options.declaration import Option, Options, no_effect_error
from tamis.options.defaults import SignatureDefault
from tamis.options.keyword_notes import noting_keywords
from tamis.options.model import DecisionOptions
from tamis.options.read import ReadOptions
from tamis.options.split import SplitOptions

_Keywords = ParamSpec("_Keywords")
_Options = TypeVar("_Options", bound=Options)
_Result = TypeVar("_Result")

# Most commands take these, so one that is passed to another command is no misspelling.
_COMMON_OPTIONS = ReadOptions.declared | SplitOptions.declared | DecisionOptions.declared


def takes(
    constructor: Callable[_Keywords, _Options],
) -> Callable[[Callable[[_Options], _Result]], Callable[_Keywords, _Result]]:
    """Give a function the parameters of a class of options.

        @takes(TrainOptions)
        def train(options: TrainOptions) -> TrainResult: ...

    Callers then write `train(data, preset="fast")`. Type checkers take the parameters from the
    class's constructor. `help` and `inspect.signature` find them on the function, together with
    the help of each. If the options have a `ray` address, the function runs on that cluster.
    """
    options_class = cast(type[Options], constructor)

    def decorate(function: Callable[[_Options], _Result]) -> Callable[_Keywords, _Result]:
        def public(*arguments: _Keywords.args, **keywords: _Keywords.kwargs) -> _Result:
            with noting_keywords(options_class):
                own = _drop_common_options(keywords, options_class, function.__name__)
                return run(cast(_Options, options_class(*arguments, **own)))

        def run(options: _Options) -> _Result:
            address = getattr(options, "ray", None)
            if address is None:
                return function(options)
            from tamis.distributed import running_on

            with running_on(address):
                return function(options)

        _describe(public, function, options_class)
        return public

    return decorate


def _drop_common_options(
    keywords: dict[str, Any], options: type[Options], command: str
) -> dict[str, Any]:
    """Drop the common options that this command lacks. Refuse one that is not at its default."""
    own = {}
    for name, value in keywords.items():
        common = _COMMON_OPTIONS.get(name)
        if common is None or name in options.declared:
            own[name] = value
        elif not (value is None or isinstance(value, SignatureDefault) or common.is_default(value)):
            raise no_effect_error(common.spellings[-1], f"on {command}")
    return own


def _describe(public: Any, function: Callable[..., Any], options: type[Options]) -> None:
    """Give the public function its name, signature, annotations and docstring."""
    parameters = [_as_parameter(option) for option in options.declared.values()]
    result_type = function.__annotations__["return"]
    public.__name__ = public.__qualname__ = function.__name__
    public.__module__ = function.__module__
    public.__signature__ = inspect.Signature(parameters, return_annotation=result_type)
    public.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    public.__annotations__["return"] = result_type
    public.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\n{document_arguments(options)}"
    public.options = options


def _as_parameter(option: Option) -> inspect.Parameter:
    parameter = inspect.Parameter
    if option.variadic:
        (item_type,) = option.type.__args__
        return parameter(option.name, parameter.VAR_POSITIONAL, annotation=item_type)
    kind = parameter.POSITIONAL_OR_KEYWORD if option.positional else parameter.KEYWORD_ONLY
    default = parameter.empty if option.required else option.signature_default
    return parameter(option.name, kind, default=default, annotation=option.type)
