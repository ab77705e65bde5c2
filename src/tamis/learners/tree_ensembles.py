"""Grow a random forest with scikit-learn, or boosted trees with LightGBM, and convert them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tamis.learners.maxent import Examples
from tamis.learners.trees import Tree, Trees, concat_trees
from tamis.native.arrays import Array, offsets_from_lengths
from tamis.native.sparse import CSRMatrix, from_dense
from tamis.native.threads import core_count, map_in_order

# scikit-learn keeps every class at every node, so trees are grown and converted a few at a time.
_TREES_PER_BATCH = 5
_MAX_COLUMNS = 4_000


def grow_forest(
    examples: Examples, seed: int, threads: int | None, *, trees: int, depth: int | None
) -> Trees:
    """Grow a random forest (Breiman 2001, "Random forests")."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    narrow, columns = _select_columns(examples)
    matrix = narrow.rows.to_scipy(narrow.width).tocsc()
    # On zeros and ones, the variance that a regressor lowers is the Gini impurity.
    # The classifier is faster, but warns when classes have under two rows each.
    classifies = narrow.exclusive and 2 * narrow.outputs <= narrow.rows.height
    forest_type = RandomForestClassifier if classifies else RandomForestRegressor
    truth = _dense_labels(narrow._replace(exclusive=classifies))
    if narrow.outputs == 1:
        truth = truth.ravel()
    weights = narrow.weights if np.ptp(narrow.weights) else None

    def grow_batch(first: int) -> list[Tree]:
        forest = forest_type(
            min(_TREES_PER_BATCH, trees - first),
            max_depth=depth,
            max_features="sqrt",
            random_state=int(np.random.default_rng([seed, first]).integers(2**31)),
        ).fit(matrix, truth, weights)
        classes = forest.classes_ if classifies else None
        return [_from_scikit_learn(estimator.tree_, classes, trees) for estimator in forest]

    batches = map_in_order(grow_batch, range(0, trees, _TREES_PER_BATCH), threads)
    return _assemble([tree for batch in batches for tree in batch], examples, columns, votes=True)


def grow_boosted_trees(
    examples: Examples,
    seed: int,
    threads: int | None,
    *,
    trees: int,
    depth: int | None,
    learning_rate: float,
    l2: float,
) -> Trees:
    """Grow gradient-boosted trees with LightGBM (Ke et al. 2017)."""
    import lightgbm
    from scipy.sparse import csr_matrix

    narrow, columns = _select_columns(examples)
    settings = {
        "objective": "multiclass" if narrow.exclusive else "binary",
        "num_class": narrow.outputs if narrow.exclusive else 1,
        "max_depth": depth or -1,
        "num_leaves": 16 if depth is None else 2 ** min(depth, 10),
        "learning_rate": learning_rate,
        "lambda_l2": l2,
        # Terms are rare and their values say little, unlike the tables that the defaults suit.
        "min_data_in_leaf": min(3, narrow.rows.height // 20 + 1),
        "min_data_in_bin": 1,
        "max_bin": 4,
        "feature_fraction": max(0.1, min(100 / narrow.width, 1)),
        "extra_trees": True,
        "use_missing": False,
        "deterministic": True,
        "force_col_wise": True,
        "seed": seed % 2**31,
        "num_threads": min(threads or core_count(), core_count()),
        "verbosity": -1,
    }
    matrix = csr_matrix(narrow.rows.to_scipy(narrow.width))
    truth = _dense_labels(narrow)
    data = lightgbm.Dataset(matrix, weight=narrow.weights, params=settings, free_raw_data=False)
    grown: list[Tree] = []
    # Exclusive classes share one booster. Otherwise each output has its own.
    for output, labels in enumerate([truth] if narrow.exclusive else truth.T):
        booster = lightgbm.train(settings, data.set_label(labels.copy()), trees)
        outputs = range(narrow.outputs) if narrow.exclusive else [output]
        grown += _from_lightgbm(booster.model_to_string(), outputs)
    return _assemble(grown, examples, columns, votes=False)


def _select_columns(examples: Examples) -> tuple[Examples, Array]:
    """Return the examples with only the columns that differ most between classes, and those.

    Trees spend nearly all their time on columns that they then do not use. Columns are ranked by
    the chi-squared statistic of their presence against any one class.
    """
    if examples.width <= _MAX_COLUMNS:
        return examples, np.arange(examples.width)
    rows = examples.rows
    labels = examples.labels.to_scipy(examples.outputs)
    is_present = rows._replace(values=np.ones_like(rows.values)).to_scipy(examples.width)
    class_shares = (labels.sum(axis=0) / rows.height).clip(1e-6, 1 - 1e-6)
    observed = (is_present.T @ labels).toarray()
    expected = is_present.sum(axis=0)[:, None] * class_shares
    chi_squared = (observed - expected) ** 2 / (expected * (1 - class_shares) + 1)
    kept = np.zeros(examples.width, bool)
    kept[np.argsort(-chi_squared.max(axis=1), kind="stable")[:_MAX_COLUMNS]] = True
    return examples._replace(rows=rows.select_columns(kept), width=_MAX_COLUMNS), kept.nonzero()[0]


def _assemble(grown: list[Tree], examples: Examples, columns: Array, *, votes: bool) -> Trees:
    """Join trees that were grown on the selected `columns`, and point them at the full matrix."""
    trees = concat_trees(grown, examples.width, examples.outputs, votes=votes)
    tested = np.where(trees.columns < 0, -1, columns[trees.columns.clip(0)])
    return trees._replace(columns=tested.astype(np.int32))


def _dense_labels(examples: Examples) -> Array:
    """Return each row's class number if classes are exclusive, or else a table of 0s and 1s."""
    labels = examples.labels
    return labels.columns if examples.exclusive else labels.to_scipy(examples.outputs).toarray()


def _from_scikit_learn(tree: Any, classes: Array | None, n_trees: int) -> Tree:
    is_leaf = tree.feature < 0
    leaves = from_dense(tree.value.reshape(tree.node_count, -1) * (is_leaf / n_trees)[:, None])
    if classes is not None:
        leaves = leaves._replace(columns=classes[leaves.columns].astype(np.int32))
    # The arrays are copied, as views would keep the whole of scikit-learn's tree in memory.
    return Tree(
        tree.feature.copy(),
        tree.threshold.copy(),
        tree.children_left.copy(),
        tree.children_right.copy(),
        leaves,
    )


def _from_lightgbm(model_text: str, outputs: Sequence[int]) -> Iterator[Tree]:
    """Parse LightGBM's text format, in which the trees serve the `outputs` in turn."""
    sections = model_text.partition("\nend of trees")[0].split("\nTree=")[1:]
    keys = "split_feature", "threshold", "left_child", "right_child", "leaf_value"
    for number, section in enumerate(sections):
        entries = dict(line.partition("=")[::2] for line in section.splitlines())
        columns, thresholds, left, right, values = (
            np.array(entries[key].split(), float) for key in keys
        )
        # A child of -1 - n is leaf n. In a `Tree`, the leaves follow the inner nodes.
        left, right = (np.where(side < 0, columns.size - 1 - side, side) for side in (left, right))
        columns, thresholds, left, right = (
            np.append(inner, np.full(values.size, -1))
            for inner in (columns, thresholds, left, right)
        )
        leaves = CSRMatrix(
            offsets_from_lengths(columns < 0),
            np.full(values.size, outputs[number % len(outputs)], np.int32),
            values.astype(np.float32),
        )
        yield Tree(columns, thresholds, left, right, leaves)
