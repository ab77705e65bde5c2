"""The `tamis fasttext` command: fastText's supervised commands, with its arguments and output."""

import io
import math
import sys
from argparse import SUPPRESS, ArgumentParser
from pathlib import Path
from typing import Any

import tamis
from tamis.cli.arguments import add_subcommands

SUMMARY = "train, test and predict as the fasttext command does"

_SUBCOMMANDS = {
    "supervised": "train on -input, and save OUTPUT.bin",
    "quantize": "make OUTPUT.bin smaller, and save OUTPUT.ftz",
    "test": "print the number of lines, and precision and recall at k",
    "test-label": "print those for each label too",
    "predict": "print the likeliest labels of each line",
    "predict-prob": "print them with their probabilities",
}
_SAVING_SUBCOMMANDS = ("supervised", "quantize")
_INTEGER_OPTIONS = (
    "dim ws epoch minCount minCountLabel minn maxn neg wordNgrams bucket thread lrUpdateRate "
    "verbose seed"
)
_TRAINING_OPTIONS: dict[str, type] = {
    **dict.fromkeys(_INTEGER_OPTIONS.split(), int),
    **dict.fromkeys(("lr", "t"), float),
    **dict.fromkeys(("loss", "label", "pretrainedVectors"), str),
}
# Each flag, and its keyword in fastText's Python module.
_AUTOTUNE_OPTIONS = {
    "-autotune-validation": "autotuneValidationFile",
    "-autotune-metric": "autotuneMetric",
    "-autotune-predictions": "autotunePredictions",
    "-autotune-duration": "autotuneDuration",
    "-autotune-modelsize": "autotuneModelSize",
}
_QUANTIZE_SWITCHES = ("retrain", "qnorm", "qout")


def configure(parser: ArgumentParser) -> None:
    """Add the subcommands. Options that are only accepted for fastText's sake have no help."""
    for name, subparser in add_subcommands(parser, _SUBCOMMANDS).items():
        cutoff_help = "the most terms to keep" if name == "quantize" else SUPPRESS
        subparser.add_argument("-cutoff", type=int, help=cutoff_help)
        subparser.add_argument("-dsub", type=int, help=SUPPRESS)
        for option in _QUANTIZE_SWITCHES:
            subparser.add_argument(f"-{option}", action="store_true", help=SUPPRESS)
        if name in _SAVING_SUBCOMMANDS:
            _add_training_arguments(subparser, trains=name == "supervised")
        else:
            _add_prediction_arguments(subparser)


def _add_training_arguments(parser: ArgumentParser, *, trains: bool) -> None:
    add = parser.add_argument
    add("-input", required=trains, help="lines with __label__ labels")
    add("-output", required=True, help="the model's name, without its suffix")
    add("--max-size", metavar="SIZE", help="prune and quantise to this size, such as 2MB")
    for option, kind in _TRAINING_OPTIONS.items():
        add(f"-{option}", type=kind, help=SUPPRESS)
    add("-saveOutput", action="store_true", help=SUPPRESS)
    for flag, keyword in _AUTOTUNE_OPTIONS.items():
        add(flag, dest=keyword, help=SUPPRESS)
    if trains:
        add("--preset", metavar="NAME", help="a preset of tamis train; default fast")


def _add_prediction_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a model file")
    add("data", help="a file of lines, or - for standard input")
    add("k", nargs="?", type=int, default=1, help="labels for each line, or -1 for all")
    add("threshold", nargs="?", type=float, default=0.0, help="the lowest probability to report")


def run(action: str, **options: Any) -> None:
    """Run the subcommand that `action` names."""
    from tamis.fasttext.model import warn_ignored

    # fastText's commands share one set of options, and each ignores those of the others.
    if action == "quantize":
        ignored = [*_TRAINING_OPTIONS, *_AUTOTUNE_OPTIONS.values(), "saveOutput"]
    else:
        ignored = ["cutoff", "dsub", *_QUANTIZE_SWITCHES, "saveOutput"]
    warn_ignored([name for name in ignored if options.pop(name, None) is not None])
    if action in _SAVING_SUBCOMMANDS:
        _save(action, **options)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # fastText writes UTF-8 whatever the console's encoding, so labels match those in files.
        sys.stdout.reconfigure(encoding="utf-8")
    if action.startswith("predict"):
        _print_predictions(**options, with_probabilities=action == "predict-prob")
    else:
        _print_scores(**options, per_label=action == "test-label")


def _save(action: str, output: str, max_size: str | None = None, **options: Any) -> None:
    from tamis.data.files import check_output

    is_quantised = action == "quantize" or "autotuneModelSize" in options
    path = output + (".ftz" if is_quantised else ".bin")
    check_output(path, [options.get("input")])
    if action == "supervised":
        model = tamis.fasttext.train_supervised(**options)
        if max_size:
            model.quantize(options["input"], max_size=max_size)
    else:
        model = tamis.fasttext.load_model(f"{output}.bin")
        model.quantize(**options, max_size=max_size)
    model.save_model(path)
    print(f"Saved {path} ({Path(path).stat().st_size / 1e3:,.0f} kB).", file=sys.stderr)


def _print_predictions(
    model: str, data: str, k: int, threshold: float, *, with_probabilities: bool
) -> None:
    loaded = tamis.fasttext.load_model(model)
    for text in loaded.format_predictions(
        data, k, threshold, with_probabilities=with_probabilities
    ):
        sys.stdout.write(text)
        sys.stdout.flush()


def _print_scores(model: str, data: str, k: int, threshold: float, *, per_label: bool) -> None:
    loaded = tamis.fasttext.load_model(model)
    rows, precision, recall, label_scores = loaded.score_file(data, k, threshold)
    if per_label:
        for label, scores in label_scores.items():
            print(
                f"F1-Score : {_format_score(scores['f1score'])}  "
                f"Precision : {_format_score(scores['precision'])}  "
                f"Recall : {_format_score(scores['recall'])}   {label}"
            )
    digits = ".3f" if per_label else ".3g"
    print(f"N\t{rows}\nP@{k}\t{precision:{digits}}\nR@{k}\t{recall:{digits}}")


def _format_score(score: float) -> str:
    return "-" * 8 if math.isnan(score) else f"{score:f}"
