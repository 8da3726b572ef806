"""What a user would write with pandas and scikit-learn in place of each command.

    python benchmarks/usual_ways.py JOB ARGUMENT...

Each job imports only what it needs. None gives an interval, a familiarity score or an ONNX file.
"""

import sys


def read(table):
    import pandas

    frame = pandas.read_csv(table)
    return frame, frame.filter(regex=r"^[\d.]+$").to_numpy()


def train_pls(table, target, model):
    """The accuracy suite's PLS: ten pretreatments and 1 to 20 components, by 10-fold CV.

    One fit per fold serves every component count.
    """
    import joblib
    import numpy as np
    from chemotools.derivative import SavitzkyGolay
    from chemotools.scatter import StandardNormalVariate
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.model_selection import KFold
    from sklearn.pipeline import make_pipeline

    frame, spectra = read(table)
    known = (frame.split != "test").to_numpy()
    x, y = spectra[known], frame[target].to_numpy()[known]
    filters = [[]] + [
        [SavitzkyGolay(window_length=window, polyorder=2, deriv=order)]
        for window in (11, 17)
        for order in (1, 2)
    ]
    most, scored = min(20, x.shape[1]), []
    for steps in [
        first + second for first in ([], [StandardNormalVariate()]) for second in filters
    ]:
        treated, errors = make_pipeline(*steps, "passthrough").fit_transform(x), np.zeros(most)
        for train, test in KFold(10, shuffle=True, random_state=0).split(x):
            pls = PLSRegression(most, scale=False).fit(treated[train], y[train])
            sums = np.cumsum(pls.transform(treated[test]) * pls.y_loadings_[0], axis=1)
            errors += np.square(sums + y[train].mean() - y[test, None]).sum(axis=0)
        scored.append((errors.min(), int(errors.argmin()) + 1, steps))
    _, components, steps = min(scored, key=lambda one: one[0])
    joblib.dump(make_pipeline(*steps, PLSRegression(components, scale=False)).fit(x, y), model)
    return steps, x, y


def train_svm(table, target, model):
    """The suite's SVM: PLS's pretreatment, then an 8 x 7 grid by 5-fold CV on every core."""
    import joblib
    import numpy as np
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVR

    steps, x, y = train_pls(table, target, model)
    before = make_pipeline(*steps, StandardScaler()).fit(x)
    grid = {"C": y.std() * 4.0 ** np.arange(-1, 7), "gamma": 4.0 ** np.arange(-5, 2) / x.shape[1]}
    search = GridSearchCV(SVR(epsilon=0.05 * y.std()), grid, n_jobs=-1)
    with joblib.parallel_config(backend="threading"):
        search.fit(before.transform(x), y)
    joblib.dump(make_pipeline(before, search.best_estimator_), model)


def predict(table, model, output=None):
    import joblib

    frame, spectra = read(table)
    predicted = frame[["id"]].assign(value=joblib.load(model).predict(spectra))
    predicted.to_csv(output or sys.stdout, index=False)
    return frame, predicted.value


def validate(table, target, model):
    from matplotlib.figure import Figure
    from scipy import stats

    frame, predicted = predict(table, model)
    print(stats.linregress(predicted, frame[target]), stats.ttest_rel(predicted, frame[target]))
    figure = Figure()
    figure.subplots().plot(predicted, frame[target], ".")
    figure.savefig("validation.png")


def adapt(table, target, model):
    import joblib
    import numpy as np

    frame, predicted = predict(table, model)
    joblib.dump((joblib.load(model), np.polyfit(predicted, frame[target], 1)), "adapted.joblib")


def convert(table):
    read(table)[0].to_csv("converted.csv", index=False)


def inspect(table):
    frame, spectra = read(table)
    print(frame.shape, spectra.min(), spectra.max(), frame.isna().sum().sum(), frame.dtypes)


def export(journal):
    import json
    import sqlite3

    import pandas

    messages = sqlite3.connect(journal).execute("SELECT message FROM results")
    pandas.json_normalize([json.loads(text) for (text,) in messages]).to_csv("exported.csv")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
