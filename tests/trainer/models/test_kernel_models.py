import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ShuffleSplit, cross_val_predict

from assayline import parts
from trainer.export.forms import apply_forms
from trainer.models import kernel
from trainer.models.calibration import calibrate
from trainer.models.lssvm import LssvmFolds
from trainer.models.svm import SvmFolds
from trainer.splitting.folds import held_out
from trainer.target import Target

RNG = np.random.default_rng(0)
X = RNG.normal(size=(70, 4))
Y = 10 + np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + RNG.normal(0, 0.1, 70)
UNIT_Y = (Y - Y.min()) / np.ptp(Y)
FOLDS = parts.grouped_folds(Y)
HELD = held_out(FOLDS)
SETTINGS = st.tuples(st.floats(-5, 10), st.floats(-9, 2)).map(lambda logs: 2 ** np.array(logs))


def labels(count):
    return np.array(list("abcd"))[Y.argsort().argsort() * count // len(Y)]


def warm_scores(scorer, earlier, setting):
    _, start = scorer.scores(rbf_kernel(X, gamma=earlier[1]), earlier[0])
    return scorer.scores(rbf_kernel(X, gamma=setting[1]), setting[0], start)[0]


@given(earlier=SETTINGS, setting=SETTINGS)
def test_the_solver_regresses_as_libsvm_does_from_any_start(earlier, setting):
    ours = warm_scores(SvmFolds(Target.quantity(UNIT_Y), FOLDS, 0.01), earlier, setting)[:, 0]
    stock = svm.SVR(C=setting[0], gamma=setting[1], epsilon=0.01, tol=1e-5)
    theirs = cross_val_predict(stock, X, UNIT_Y, cv=FOLDS)[HELD]
    assert np.abs(ours - theirs).mean() < 0.003
    error = np.linalg.norm(theirs - UNIT_Y[HELD])
    assert np.linalg.norm(ours - UNIT_Y[HELD]) == pytest.approx(error, rel=0.01)


@given(earlier=SETTINGS, setting=SETTINGS, classes=st.integers(2, 4))
def test_the_solver_gives_libsvms_margins_from_any_start(earlier, setting, classes):
    y = labels(classes)
    ours = warm_scores(SvmFolds(Target.classes(y), FOLDS), earlier, setting)
    stock = svm.SVC(C=setting[0], gamma=setting[1], decision_function_shape="ovo", tol=1e-5)
    duels = np.concatenate([stock.fit(X[a], y[a]).decision_function(X[b]) for a, b in FOLDS])
    first_class = -duels if classes == 2 else duels[:, : classes - 1].min(axis=1)
    np.testing.assert_allclose(ours[:, 0], first_class, atol=0.03)


def test_a_class_that_a_fold_lacks_is_never_its_answer():
    y = labels(2).astype("U4")
    y[FOLDS[0][1][:2]] = "rare"
    scores, _ = SvmFolds(Target.classes(y), FOLDS).scores(rbf_kernel(X), 10.0)
    assert np.isfinite(scores).all()
    assert (scores[: len(FOLDS[0][1])].argmax(axis=1) != 2).all()


def test_repeated_spectra_with_different_values_do_not_upset_the_solver():
    twice, y = np.vstack([X[:35], X[:35]]), UNIT_Y
    scores, _ = SvmFolds(Target.quantity(y), FOLDS, 0.01).scores(rbf_kernel(twice, gamma=1), 100.0)
    theirs = cross_val_predict(svm.SVR(C=100, gamma=1, epsilon=0.01), twice, y, cv=FOLDS)
    np.testing.assert_allclose(scores[:, 0], theirs[HELD], atol=0.01)


def test_the_final_svr_is_scikit_learns():
    ours = parts.SVR(C=8, gamma=0.3, gamma_unit="absolute").fit(X[:50], UNIT_Y[:50])
    span = np.ptp(UNIT_Y[:50])
    theirs = svm.SVR(C=8 * span, gamma=0.3, epsilon=0.01 * span).fit(X[:50], UNIT_Y[:50])
    np.testing.assert_allclose(ours.predict(X[50:]), theirs.predict(X[50:]), atol=0.003)


@pytest.mark.parametrize("classes", [2, 4])
def test_before_calibration_the_final_svc_names_scikit_learns_winner(classes):
    y, new = labels(classes), np.random.default_rng(1).normal(size=(200, 4))
    ours = parts.SVC(C=8, gamma=0.3, gamma_unit="absolute").fit(X, y)
    margins = apply_forms(ours.forms()[:-2], new)
    clear = margins.max(axis=1) > 0.01
    assert clear.mean() > 0.9
    theirs = svm.SVC(C=8, gamma=0.3).fit(X, y).predict(new)
    assert ours.classes_[margins.argmax(axis=1)][clear].tolist() == theirs[clear].tolist()


def textbook_lssvm(train, columns, new, cost, gamma):
    system = np.ones((len(train) + 1, len(train) + 1))
    system[0, 0], system[1:, 1:] = 0, rbf_kernel(train, gamma=gamma) + np.eye(len(train)) / cost
    solution = np.linalg.solve(system, np.vstack([np.zeros(columns.shape[1]), columns]))
    return rbf_kernel(new, train, gamma=gamma) @ solution[1:] + solution[0]


@pytest.mark.parametrize("target", [Target.quantity(Y), Target.classes(labels(3))])
@pytest.mark.parametrize(
    "folds",
    [
        parts.grouped_folds(Y, count="loo"),
        parts.grouped_folds(Y, RNG.integers(25, size=70), "loo"),
        FOLDS,
        list(ShuffleSplit(3, train_size=40, test_size=9, random_state=0).split(X)),
    ],
    ids=["rows", "groups", "folds", "partial"],
)
def test_lssvm_shortcuts_equal_refitting(target, folds):
    ours, _ = LssvmFolds(target, folds).scores(rbf_kernel(X, gamma=0.2), 50.0)
    refits = [textbook_lssvm(X[a], target.columns[a], X[b], 50, 0.2) for a, b in folds]
    np.testing.assert_allclose(ours, np.concatenate(refits), atol=1e-10)


def test_the_final_lssvm_solves_the_textbook_system():
    ours = parts.LSSVR(C=50, gamma=0.2, gamma_unit="absolute").fit(X[:50], Y[:50])
    theirs = textbook_lssvm(X[:50], Y[:50, None], X[50:], 50, 0.2)
    np.testing.assert_allclose(ours.predict(X[50:]), theirs[:, 0], atol=1e-10)


def test_the_trace_holds_every_proposal_with_scikit_learns_gamma_and_score():
    model = parts.SVR(tuner=parts.Sparrow(iterations=5), cv=FOLDS).fit(100 * X, Y)
    trace = model.findings_.trace
    assert len(trace) == 20 + 5 * 24
    assert [model.C_, model.gamma_] == trace[trace[:, 2].argmin(), :2].tolist()
    stock = svm.SVR(C=model.C_, gamma=model.gamma_, epsilon=0.01)
    misses = (cross_val_predict(stock, 100 * X, UNIT_Y, cv=FOLDS) - UNIT_Y) * np.ptp(Y)
    assert trace[:, 2].min() == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.01)


def test_whitening_is_taken_only_where_it_uncovers_the_signal():
    rng = np.random.default_rng(2)
    strong, weak = rng.normal(size=(2, 80, 1))
    rows = strong * rng.normal(size=30) + 1e-3 * weak * rng.normal(size=30)
    model = parts.SVR(tuner=parts.Grid(points=4), log2_C=(-5, 5), try_whitening=5)
    assert model.fit(rows[:60], weak[:60, 0]).score(rows[60:], weak[60:, 0]) > 0.9
    assert model.findings_.words.endswith("on 2 whitened PCA scores")
    assert "whitened" not in model.fit(rows, strong[:, 0]).findings_.words


def test_a_tie_goes_to_the_smaller_c_and_a_bound_is_pointed_out():
    apart = X + 50 * (labels(2) == "a")[:, None]
    model = parts.SVC(tuner=parts.Grid(points=3), log2_C=(0, 8), log2_gamma=(-1, 1))
    assert model.fit(apart, labels(2)).C_ == 1
    assert "C lies on the lower bound" in model.findings_.warnings[0]


def test_a_long_table_is_searched_on_a_sample_that_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(kernel, "SEARCH_ROWS", 30)
    y = labels(2)
    y[:3] = "z"
    rows, folds = kernel.search_sample(Target.classes(y), FOLDS, 0, 30)
    assert len(rows) == 30
    assert {0, 1, 2} <= set(rows)
    assert sorted(held_out(folds)) == list(range(30))
    assert parts.SVC(tuner=parts.Grid(points=4)).fit(X, y).score(X, y) > 0.7


def test_calibration_recovers_known_odds():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 3))
    odds = np.exp(2.5 * scores + [0.5, 0, -0.5])
    truth = odds / odds.sum(axis=1, keepdims=True)
    codes = (rng.random((5000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    assert np.abs(apply_forms(calibrate(scores, codes), scores) - truth).mean() < 0.01


def test_six_separable_rows_do_not_give_certainty():
    codes = np.array([0, 0, 0, 1, 1, 1])
    scores = np.eye(2)[codes]
    assert apply_forms(calibrate(scores, codes), scores).max() == pytest.approx(4 / 5, abs=1e-3)


@pytest.mark.parametrize("kind", [parts.SVC, parts.LSSVC, parts.PLSDA])
def test_a_class_that_no_fold_can_learn_does_not_blunt_the_probabilities(kind):
    codes = np.repeat([0, 1, 2], 20)
    rows = 8 * np.eye(3)[codes] + np.random.default_rng(0).normal(size=(60, 3))
    labels, bottles = codes.astype(str), np.where(codes == 2, -1, np.arange(60))
    model = kind(cv=parts.grouped_folds(labels, bottles)).fit(rows, labels)
    assert np.median(model.predict_proba(rows)[np.arange(60), codes]) > 0.9
    assert model.score(rows, labels) == 1
