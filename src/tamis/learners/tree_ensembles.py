"""Grow a random forest with scikit-learn, or boosted trees with LightGBM."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tamis.learners.maxent import Examples
from tamis.learners.trees import Tree, Trees, joined
from tamis.native.arrays import Array, offsets_from_lengths
from tamis.native.sparse import CSRMatrix, from_dense
from tamis.native.threads import core_count, map_in_order

# scikit-learn keeps every class at every node, so trees are grown and slimmed a few at a time.
_TREES_AT_ONCE = 5
_MOST_COLUMNS = 4_000


def grow(method: str, examples: Examples, seed: int, threads: int | None, **settings: Any) -> Trees:
    narrow, columns = _telling(examples)
    grower: Callable[..., list[Tree]] = _forest if method == "forest" else _boosted
    trees = joined(
        grower(narrow, seed, threads, **settings),
        examples.width,
        examples.outputs,
        votes=method == "forest",
    )
    tested = np.where(trees.columns < 0, -1, columns[trees.columns.clip(0)])
    return trees._replace(columns=tested.astype(np.int32))


def _forest(
    examples: Examples, seed: int, threads: int | None, *, trees: int, depth: int | None
) -> list[Tree]:
    """Breiman 2001, "Random forests"."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    matrix, outputs = examples.rows.to_scipy(examples.width).tocsc(), examples.outputs
    # On zeros and ones, the variance that a regressor lowers is the Gini impurity.
    # The classifier is faster, but warns when classes have under two rows each.
    classifies = examples.exclusive and 2 * outputs <= examples.rows.height
    kind = RandomForestClassifier if classifies else RandomForestRegressor
    truth = _truth(examples._replace(exclusive=classifies))
    truth = truth.ravel() if outputs == 1 else truth
    weights = examples.weights if np.ptp(examples.weights) else None

    def some(first: int) -> list[Tree]:
        forest = kind(
            min(_TREES_AT_ONCE, trees - first),
            max_depth=depth,
            max_features="sqrt",
            random_state=int(np.random.default_rng([seed, first]).integers(2**31)),
        ).fit(matrix, truth, weights)
        return [slimmed(grown.tree_, getattr(forest, "classes_", None)) for grown in forest]

    def slimmed(tree: Any, classes: Array | None) -> Tree:
        votes = tree.value.reshape(tree.node_count, -1) * ((tree.feature < 0) / trees)[:, None]
        leaves = from_dense(votes)
        if classes is not None:
            leaves = leaves._replace(columns=classes[leaves.columns].astype(np.int32))
        nodes = tree.feature, tree.threshold, tree.children_left, tree.children_right
        columns, thresholds, left, right = map(np.copy, nodes)
        return Tree(columns, thresholds, left, right, leaves)

    grown = map_in_order(some, range(0, trees, _TREES_AT_ONCE), threads)
    return [tree for part in grown for tree in part]


def _boosted(
    examples: Examples,
    seed: int,
    threads: int | None,
    *,
    trees: int,
    depth: int | None,
    learning_rate: float,
    l2: float,
) -> list[Tree]:
    """Ke et al. 2017, "LightGBM: a highly efficient gradient boosting decision tree"."""
    import lightgbm
    from scipy.sparse import csr_matrix

    settings = {
        "objective": "multiclass" if examples.exclusive else "binary",
        "num_class": examples.outputs if examples.exclusive else 1,
        "max_depth": depth or -1,
        "num_leaves": 16 if depth is None else 2 ** min(depth, 10),
        "learning_rate": learning_rate,
        "lambda_l2": l2,
        # Terms are rare and their values say little, unlike the tables that the defaults suit.
        "min_data_in_leaf": min(3, examples.rows.height // 20 + 1),
        "min_data_in_bin": 1,
        "max_bin": 4,
        "feature_fraction": max(0.1, min(100 / examples.width, 1)),
        "extra_trees": True,
        "use_missing": False,
        "deterministic": True,
        "force_col_wise": True,
        "seed": seed % 2**31,
        "num_threads": min(threads or core_count(), core_count()),
        "verbosity": -1,
    }
    matrix, truth = csr_matrix(examples.rows.to_scipy(examples.width)), _truth(examples)
    data = lightgbm.Dataset(matrix, weight=examples.weights, params=settings, free_raw_data=False)
    grown: list[Tree] = []
    for output, labels in enumerate([truth] if examples.exclusive else truth.T):
        text = lightgbm.train(settings, data.set_label(labels.copy()), trees).model_to_string()
        grown += _parsed(text, range(examples.outputs) if examples.exclusive else [output])
    return grown


def _telling(examples: Examples) -> tuple[Examples, Array]:
    """The examples with only the columns that differ most between classes, and which those are.

    Trees spend nearly all their time on columns that they then do not use. Columns are ranked by
    the chi-squared test of their presence against any one class.
    """
    if examples.width <= _MOST_COLUMNS:
        return examples, np.arange(examples.width)
    rows, marks = examples.rows, examples.marks.to_scipy(examples.outputs)
    present = rows._replace(values=np.ones_like(rows.values)).to_scipy(examples.width)
    shares = (marks.sum(axis=0) / rows.height).clip(1e-6, 1 - 1e-6)
    expected = present.sum(axis=0)[:, None] * shares
    gaps = ((present.T @ marks).toarray() - expected) ** 2 / (expected * (1 - shares) + 1)
    kept = np.zeros(examples.width, bool)
    kept[np.argsort(-gaps.max(axis=1), kind="stable")[:_MOST_COLUMNS]] = True
    return examples._replace(rows=rows.select_columns(kept), width=_MOST_COLUMNS), kept.nonzero()[0]


def _truth(examples: Examples) -> Array:
    marks = examples.marks
    return marks.columns if examples.exclusive else marks.to_scipy(examples.outputs).toarray()


def _parsed(text: str, outputs: range | list[int]) -> Iterator[Tree]:
    """The trees of LightGBM's text format, which serve the outputs in turn."""
    for number, part in enumerate(text.partition("\nend of trees")[0].split("\nTree=")[1:]):
        lines = dict(line.partition("=")[::2] for line in part.splitlines())
        keys = "split_feature", "threshold", "left_child", "right_child", "leaf_value"
        columns, thresholds, left, right, values = (np.array(lines[k].split(), float) for k in keys)
        # A child of -1 - n is leaf n. Here the leaves follow the inner nodes.
        left, right = (np.where(side < 0, columns.size - 1 - side, side) for side in (left, right))
        nodes = [np.append(a, np.full(values.size, -1)) for a in (columns, thresholds, left, right)]
        leaves = CSRMatrix(
            offsets_from_lengths(nodes[0] < 0),
            np.full(values.size, outputs[number % len(outputs)], np.int32),
            values.astype(np.float32),
        )
        yield Tree(nodes[0], nodes[1], nodes[2], nodes[3], leaves)
