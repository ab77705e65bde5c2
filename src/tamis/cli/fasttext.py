"""`tamis fasttext`: fastText's supervised commands, with its arguments and its output."""

import io
import sys
from argparse import SUPPRESS, ArgumentParser
from pathlib import Path
from typing import Any

import tamis
from tamis.cli.options import add_actions

_WHOLE = "dim ws epoch minCount minCountLabel minn maxn neg wordNgrams bucket thread lrUpdateRate"
_OPTIONS = {
    **dict.fromkeys([*_WHOLE.split(), "verbose", "seed"], int),
    **dict.fromkeys(("lr", "t"), float),
    **dict.fromkeys(("loss", "label", "pretrainedVectors"), str),
}
_AUTOTUNE = {
    "validation": "ValidationFile",
    "metric": "Metric",
    "predictions": "Predictions",
    "duration": "Duration",
    "modelsize": "ModelSize",
}
_AUTOTUNING = [f"autotune{python}" for python in _AUTOTUNE.values()]
_QUANTISING = ("cutoff", "dsub", "retrain", "qnorm", "qout")
_ACTIONS = {
    "supervised": "train on -input, and save OUTPUT.bin",
    "quantize": "make OUTPUT.bin smaller, and save OUTPUT.ftz",
    "test": "print the number of lines, and precision and recall at k",
    "test-label": "print those for each label too",
    "predict": "print the likeliest labels of each line",
    "predict-prob": "print them with their probabilities",
}


def configure(parser: ArgumentParser) -> None:
    for name, one in add_actions(parser, _ACTIONS).items():
        add = one.add_argument
        add("-cutoff", type=int, help="the most terms to keep" if name == "quantize" else SUPPRESS)
        add("-dsub", type=int, help=SUPPRESS)
        for option in ("retrain", "qnorm", "qout"):
            add(f"-{option}", action="store_true", help=SUPPRESS)
        if name not in ("supervised", "quantize"):
            add("model", help="a model file")
            add("data", help="a file of lines, or - for standard input")
            add("k", nargs="?", type=int, default=1, help="labels for each line, or -1 for all")
            add("threshold", nargs="?", type=float, default=0.0, help="the least probability")
            continue
        add("-input", required=name == "supervised", help="lines with __label__ labels")
        add("-output", required=True, help="the model's name, without its ending")
        add("--max-size", metavar="SIZE", help="prune and quantise to this size, such as 2MB")
        for option, kind in _OPTIONS.items():
            add(f"-{option}", type=kind, help=SUPPRESS)
        add("-saveOutput", action="store_true", help=SUPPRESS)
        for option, python in zip(_AUTOTUNE, _AUTOTUNING, strict=True):
            add(f"-autotune-{option}", dest=python, help=SUPPRESS)
        if name == "supervised":
            add("--preset", metavar="NAME", help="fast (the default), balanced or semantic")


def run(action: str, **options: Any) -> None:
    """train, test and predict as the fasttext command does"""
    from tamis.fasttext.model import warn_ignored

    # fastText's commands share one set of options, and each passes over those of the others.
    unused = [*_OPTIONS, *_AUTOTUNING] if action == "quantize" else _QUANTISING
    warn_ignored([name for name in (*unused, "saveOutput") if options.pop(name, None) is not None])
    if action in ("supervised", "quantize"):
        _save(action, **options)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Like fastText, whatever the console's encoding, so that labels match those in the files.
        sys.stdout.reconfigure(encoding="utf-8")
    model = tamis.fasttext.load_model(options["model"])
    arguments, k = (options["data"], options["k"], options["threshold"]), options["k"]
    if action.startswith("predict"):
        for text in model.format_predictions(
            *arguments, with_probabilities=action == "predict-prob"
        ):
            sys.stdout.write(text)
            sys.stdout.flush()
        return
    rows, precision, recall, each = model.score_file(*arguments)
    for name, scores in each.items() if action == "test-label" else ():
        f1, own, found = (
            "-" * 8 if x != x else f"{x:f}"
            for x in map(scores.get, ("f1score", "precision", "recall"))
        )
        print(f"F1-Score : {f1}  Precision : {own}  Recall : {found}   {name}")
    form = ".3f" if action == "test-label" else ".3g"
    print(f"N\t{rows}\nP@{k}\t{precision:{form}}\nR@{k}\t{recall:{form}}")


def _save(action: str, output: str, max_size: str | None = None, **options: Any) -> None:
    from tamis.data.files import check_output

    small = action == "quantize" or "autotuneModelSize" in options
    check_output(path := output + (".ftz" if small else ".bin"), [options.get("input")])
    if action == "supervised":
        model = tamis.fasttext.train_supervised(**options)
        if max_size:
            model.quantize(options["input"], max_size=max_size)
    else:
        (model := tamis.fasttext.load_model(f"{output}.bin")).quantize(**options, max_size=max_size)
    model.save_model(path)
    print(f"Saved {path} ({Path(path).stat().st_size / 1e3:,.0f} kB).", file=sys.stderr)
