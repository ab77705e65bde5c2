"""`tamis train`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import add_data, add_modelling, run_modelling


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add = parser.add_argument
    add("-o", "--output", metavar="MODEL", help="where to save the model")
    add("--bundle", action="store_true", help="put the encoder inside the model file")
    add("--max-size", metavar="SIZE", help="prune and quantise the model to this, such as 2MB")
    add("--memory", metavar="SIZE", help="stream the data if it would take more, such as 4GB")
    add("--test", metavar="FILE", help="score on this file, not on held-out rows")
    add("--classes", metavar="A,B", help="train with no labels, from the names of these classes")
    add("--no-score", dest="score", action="store_false", help="skip scoring")
    add_modelling(
        parser, "maxent, logistic and finetune stop early on this file; others are scored on it"
    )


def run(**options: Any) -> None:
    """fit a model on labelled rows, and say how good it is"""
    unsaved = "The model was not saved. Add -o model.tamis to keep it."
    run_modelling(tamis.train, options, unsaved, suggest=False)
