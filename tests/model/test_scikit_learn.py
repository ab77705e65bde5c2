"""scikit-learn's own checks feed matrices of numbers, which a text classifier refuses.

So the checks on the interface run as they are, and those on fitting run through `NumbersAsWords`,
which writes each row of numbers out as words.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks as checks

from tamis import Classifier


class NumbersAsWords(Classifier):
    def fit(self, X, y, sample_weight=None):
        return super().fit(as_words(X), y, sample_weight)

    def predict(self, X):
        return super().predict(as_words(X))

    def predict_proba(self, X):
        return super().predict_proba(as_words(X))

    def decision_function(self, X):
        return super().decision_function(as_words(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = False, True
        tags.input_tags.string, tags.no_validation = False, True
        return tags


def as_words(X):
    return [
        " ".join(f"c{j}s{s}v{np.floor(v * s) + 1e6:.0f}" for j, v in enumerate(row) for s in (1, 3))
        for row in np.asarray(X, float)
    ]


@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_estimator_tags_renamed,
        checks.check_valid_tag_types,
        checks.check_no_attributes_set_in_init,
        checks.check_do_not_raise_errors_in_init_or_set_params,
        checks.check_parameters_default_constructible,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_mixin_order,
        checks.check_estimators_unfitted,
    ],
)
def test_interface_checks(check):
    check("Classifier", Classifier())


@pytest.mark.parametrize(
    "check",
    [
        checks.check_fit_score_takes_y,
        checks.check_estimators_overwrite_params,
        checks.check_dont_overwrite_parameters,
        checks.check_estimators_fit_returns_self,
        checks.check_readonly_memmap_input,
        checks.check_pipeline_consistency,
        checks.check_estimators_pickle,
        checks.check_dict_unchanged,
        checks.check_fit_idempotent,
        checks.check_fit_check_is_fitted,
        checks.check_methods_sample_order_invariance,
        checks.check_methods_subset_invariance,
        checks.check_classifiers_train,
        checks.check_classifiers_classes,
        checks.check_decision_proba_consistency,
        checks.check_classifiers_multilabel_output_format_decision_function,
        checks.check_classifiers_one_label,
        checks.check_classifiers_one_label_sample_weights,
        checks.check_classifiers_regression_target,
        checks.check_classifier_data_not_an_array,
        checks.check_classifiers_multilabel_representation_invariance,
        checks.check_classifiers_multilabel_output_format_predict,
        checks.check_class_weight_classifiers,
        checks.check_requires_y_none,
        checks.check_sample_weights_list,
        checks.check_sample_weights_shape,
        checks.check_sample_weights_not_an_array,
        checks.check_sample_weights_not_overwritten,
        checks.check_sample_weights_pandas_series,
        checks.check_supervised_y_2d,
    ],
)
@pytest.mark.filterwarnings("ignore:Classifier does not use")
def test_fitting_checks(check, preset):
    check("Classifier", NumbersAsWords(preset))


def test_an_unfitted_classifier_says_so():
    with pytest.raises(NotFittedError):
        Classifier().predict(["text"])


def test_grid_search_over_a_pipeline_in_several_processes(tickets, checked):
    pipeline = make_pipeline(FunctionTransformer(pd.Series), Classifier("fast"))
    grid = {"classifier__min_rows": [1, 60]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3, n_jobs=2).fit(*tickets)
    assert search.best_params_ == {"classifier__min_rows": 1}
    assert search.score(*checked) > -0.5


def test_meta_estimators_take_it_for_a_classifier(noisy):
    texts, labels = noisy(900, 0.4)
    assert is_classifier(clone(Classifier(stop_words=["a"], class_weight={"rare": 2})))
    assert cross_val_score(Classifier("fast"), texts, labels, scoring="roc_auc", cv=3).min() > 0.6
    assert (
        CalibratedClassifierCV(Classifier("fast"), cv=3).fit(texts, labels).score(texts, labels)
        > 0.7
    )
