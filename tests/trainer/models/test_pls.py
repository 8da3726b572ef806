import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict

from assayline import parts
from tests.mixtures import mixtures
from trainer.models.pls_folds import PlsFolds
from trainer.splitting.folds import held_out
from trainer.target import Target

MILK = parts.simulate("milk", rows=50)
OIL = parts.simulate("rapeseed-oil", rows=48)


def stock(components):
    return PLSRegression(components, scale=False, tol=1e-20, max_iter=10_000)


@pytest.mark.parametrize("count", [5, "loo"])
@pytest.mark.parametrize(("data", "make"), [(MILK, Target.quantity), (OIL, Target.classes)])
def test_all_folds_at_once_equal_scikit_learn_fold_by_fold(data, make, count):
    target, folds = make(data.target), parts.grouped_folds(data.target, count=count)
    ours = PlsFolds(target, folds).scores(data.values, 6)
    for components in (1, 6):
        theirs = cross_val_predict(stock(components), data.values, target.columns, cv=folds)
        np.testing.assert_allclose(ours[components - 1], theirs[held_out(folds)], atol=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e6])
def test_the_final_model_is_scikit_learns_in_any_unit(unit):
    ours = parts.PLS().fit(unit * MILK.values[:40], MILK.target[:40])
    theirs = stock(ours.components_).fit(MILK.values[:40], MILK.target[:40])
    assert ours.components_ > 2
    np.testing.assert_allclose(
        ours.predict(unit * MILK.values[40:]), theirs.predict(MILK.values[40:]), atol=1e-8
    )


def test_components_past_the_rank_change_nothing():
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(40, 2))
    rows, y = amounts @ rng.normal(size=(2, 30)), amounts @ [1, 2] + rng.normal(0, 0.1, 40)
    scores = PlsFolds(Target.quantity(y), parts.grouped_folds(y)).scores(rows, 20)
    np.testing.assert_allclose(scores[-1], scores[1], atol=1e-9)
    assert parts.PLS(components=500).fit(rows, y).score(rows, y) > 0.99


def test_the_search_finds_the_pretreatment_that_the_data_needs():
    gains = np.random.default_rng(0).uniform(0.2, 5, (50, 1))
    model = parts.PLS(scatter=["none", "snv"]).fit(MILK.values * gains, MILK.target)
    assert model.findings_.words.endswith("after SNV")


def test_a_sample_of_a_large_table_finds_the_pretreatment_that_all_of_it_does(monkeypatch):
    rows, amount = mixtures(700)
    rows *= np.random.default_rng(1).uniform(0.5, 2, (700, 1))
    model = parts.PLS(scatter=("none", "snv"), derivatives=(0, 1), windows=(5, 15), components=6)
    whole = model.fit(rows, amount).findings_.error
    monkeypatch.setattr("trainer.models.pls._MANY_VALUES", 0)
    assert model.fit(rows, amount).findings_.error == pytest.approx(whole, rel=0.01)
    assert "SNV" in model.findings_.words
    assert np.sqrt(np.mean((model.out_of_fold_ - amount) ** 2)) == pytest.approx(whole, rel=0.01)
