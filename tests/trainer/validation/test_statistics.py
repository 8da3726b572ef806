import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from trainer.validation.statistics import class_statistics, quantity_statistics, share_range


def lab_and_model(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    reference = rng.normal(20, 4, rows)
    return reference, 1.5 + 0.9 * reference + rng.normal(0, 0.5, rows)


def test_limits_match_the_published_worked_case():
    """nir-quimiometria.blogspot.com, "Monitor function", 2014."""
    reference, _ = lab_and_model(155)
    error = stats.zscore(np.random.default_rng(1).normal(size=155), ddof=1) * 4.272
    figures = quantity_statistics(reference, reference - error)
    assert figures.sep == pytest.approx(4.272)
    assert figures.bias_limit == pytest.approx(0.6778, abs=1e-4)
    assert figures.sep_limit(4.33, 155, terms=4) == pytest.approx(4.951, abs=1e-3)


def test_figures_agree_with_scipy_and_scikit_learn():
    reference, predicted = lab_and_model()
    figures = quantity_statistics(reference, predicted)
    line = stats.linregress(predicted, reference)
    assert figures.rmsep == pytest.approx(metrics.root_mean_squared_error(reference, predicted))
    assert figures.r2 == pytest.approx(metrics.r2_score(reference, predicted))
    assert (figures.slope, figures.intercept, figures.r) == pytest.approx(line[:3])
    assert figures.slope_t == pytest.approx(abs(line.slope - 1) / line.stderr)
    limits = stats.ttest_rel(reference, predicted).confidence_interval()
    assert figures.bias + figures.bias_limit == pytest.approx(limits.high)


def test_a_model_that_reads_low_has_a_positive_bias():
    reference = np.array([2.0, 4, 6, 8])
    predicted = np.array([1.0, 2, 5, 8])
    figures = quantity_statistics(reference, predicted, interval=(predicted - 1, predicted + 1))
    assert (figures.bias, figures.coverage) == (1, 0.75)
    assert figures.rpd == pytest.approx(math.sqrt(10))
    assert figures.rer == pytest.approx(6 / math.sqrt(2 / 3))


@given(st.integers(2, 6), st.integers(0, 1000))
def test_copies_of_a_sample_add_no_evidence(copies, seed):
    reference, predicted = lab_and_model(12, seed)
    once = quantity_statistics(reference, predicted)
    groups = np.repeat(np.arange(12), copies)
    often = quantity_statistics(reference[groups], predicted[groups], groups)
    for name in ("samples", "bias_limit", "slope_t", "slope_t_limit", "rmsep_range", "has_skill"):
        assert getattr(often, name) == pytest.approx(getattr(once, name)), name


@pytest.mark.parametrize("rows", [8, 30, 200])
def test_guessing_seldom_shows_skill(rows):
    rng = np.random.default_rng(rows)
    trials = [
        quantity_statistics(rng.lognormal(size=rows), rng.normal(1.6, 0.2, rows), baseline=1.65)
        for _ in range(300)
    ]
    assert np.mean([figures.has_skill for figures in trials]) <= 0.05


def test_one_extreme_lab_value_does_not_hide_skill():
    reference, predicted = lab_and_model()
    reference[0] = predicted[0] = 60
    assert quantity_statistics(reference, predicted).has_skill


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 2, 5])
def test_figures_that_the_rows_cannot_give_are_nan(rows):
    figures = quantity_statistics(np.full(rows, 3.0), np.full(rows, 2.0))
    assert math.isnan(figures.slope) and math.isnan(figures.r2)
    assert not figures.slope_is_significant and not figures.has_skill


def test_class_figures_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 90, p=[0.5, 0.3, 0.2])
    probabilities = (rng.dirichlet([1, 1, 1], 90) + 0.4 * np.eye(3)[truth]) / 1.4
    called = probabilities.argmax(axis=1)
    figures = class_statistics(truth, probabilities)
    assert (figures.confusion == metrics.confusion_matrix(truth, called)).all()
    assert figures.precision == pytest.approx(metrics.precision_score(truth, called, average=None))
    assert figures.recall == pytest.approx(metrics.recall_score(truth, called, average=None))
    assert figures.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(truth, called)
    )
    assert figures.has_skill


def test_a_false_pass_needs_a_confident_call_on_a_familiar_spectrum():
    good = np.array([0.95, 0.9, 0.8, 0.99, 0.2])
    figures = class_statistics(
        [0, 1, 1, 1, 1], np.c_[good, 1 - good], ok=np.array([True, True, True, False, True])
    )
    assert figures.false_pass.tolist() == [0.25, 0]
    assert figures.true_pass.tolist() == [1, 0]


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_limits_of_a_share_are_the_exact_binomial_ones(hits):
    assert share_range(hits / 20, 20) == pytest.approx(stats.binomtest(hits, 20).proportion_ci())


def test_recovery_is_each_samples_own_and_leaves_blanks_out():
    figures = quantity_statistics(np.array([0.0, 1, 10, 100]), np.array([0.3, 0.8, 10, 90]))
    assert (figures.recovery, figures.recovery_sd) == pytest.approx((90, 10))
    assert math.isnan(quantity_statistics(np.array([-1.0, 1, 2]), np.ones(3)).recovery)


def test_a_coin_has_no_skill_where_the_training_rows_commonest_class_is_rare():
    truth, coin = np.repeat([0, 1], [10, 90]), np.tile([0, 1], 50)
    assert not class_statistics(truth, np.eye(2)[coin], baseline=0).has_skill
    assert class_statistics(truth, np.eye(2)[truth], baseline=0).has_skill
