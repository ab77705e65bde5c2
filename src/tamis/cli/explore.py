"""`tamis explore`"""

from argparse import ArgumentParser
from typing import Any

import tamis
from tamis.cli.modelling import run_modelling
from tamis.cli.options import add_embedding, add_general, add_pictures, add_texts, whole


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_texts(parser, "the rows to write, each with its cluster")
    add("--clusters", metavar="K", type=whole(1), help="how many; by default the data decides")
    add("--gold", metavar="FILE", help="known positives, by which to suggest clusters")
    add("--label", metavar="COL", help="the gold file's labels, if it has negatives too")
    add("--positive", metavar="CLASS", help="the gold file's positive class")
    add("--keep", metavar="A,B", help="the clusters whose recall and share to show")
    add("--seed", metavar="N", type=whole(0), help="fixes the clusters and the map; default 0")
    add_embedding(parser, "TF-IDF and an SVD")
    add_pictures(parser)
    add_general(parser)


def run(**options: Any) -> None:
    """see what is in a pile: clusters, topics and a map"""
    run_modelling(tamis.explore, options, "Add -o clusters.csv to get each row's cluster.")
