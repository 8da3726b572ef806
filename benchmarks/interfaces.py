"""Every command, the Python API and the station, beside what a user would use instead.

    python -m benchmarks.interfaces [commands] [python] [station]

Commands are whole processes, with their peak memory. The alternatives are in usual_ways.py and
usual_script.py; one that runs past LIMIT_S is stopped.
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import joblib
import numpy as np
import pandas
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import assayline
from benchmarks.accuracy import DATA, row
from benchmarks.processes import ASSAYLINE, cost
from benchmarks.simulated import write_table
from edge_agent.journal import Journal
from tests.records import fill

USUAL = [sys.executable, Path(__file__).with_name("usual_ways.py")]
LIMIT_S = 60


def inputs(folder):
    tomato = pandas.read_csv(DATA / "tomato_lowcost/as7265x.csv")
    tomato.insert(1, "split", np.where(tomato.group % 5, "train", "test"))
    tomato.to_csv(folder / "tomato.csv", index=False)
    return {
        "corn mp6, 80 x 700": (DATA / "corn_nir_3instruments/mp6.csv", "starch"),
        "tomato AS7265x, 2,839 x 18": (folder / "tomato.csv", "lycopene_fw"),
        "simulated, 3,000 x 2,048": (write_table(folder / "wide.csv", 3000, 2048), "y"),
    }


def plain_svm(spectra, target):
    """The model that the alternatives predict with: one SVR, and no pretreatment."""
    lab = np.array(spectra.column(target), dtype=float)
    known = np.array(spectra.column("split")) != "test"
    svm = SVR(C=10 * lab.std(), epsilon=0.05 * lab.std())
    return make_pipeline(StandardScaler(), svm).fit(spectra.values[known], lab[known])


def beside(job, name, ours, theirs, folder):
    own = cost([*ASSAYLINE, *ours], cwd=folder)
    if theirs is None:
        return row(job, name, own, "", "")
    other = cost([*USUAL, *theirs], limit_s=LIMIT_S, cwd=folder)
    ratio = f"{'' if other.finished else '> '}{other.seconds / own.seconds:.1f}"
    return row(job, name, own, other, ratio)


def commands(folder):
    row("Command", "Input", "assayline", "pandas and scikit-learn", "Times faster")
    row(*["---"] * 5)
    beside("`--help`", "", ["--help"], None, folder)
    beside("`doctor`", "", ["doctor"], None, folder)
    beside("`demo --items 5`", "Tecator", ["demo", "--items", 5], None, folder)
    for name, (table, target) in inputs(folder).items():
        learn = [table, "--target", target, "--split", "split"]
        jobs = {
            "`train --recipe pls`": (
                ["train", *learn, "--recipe", "pls", "-o", "pls.onnx"],
                ["train_pls", table, target, "pls.joblib"],
            ),
            "`train`": (["train", *learn, "-o", "m.onnx"], ["train_svm", table, target, "grid"]),
            "`predict`": (["predict", "m.onnx", table], ["predict", table, "m.joblib"]),
            "`validate`": (["validate", "m.onnx", table], ["validate", table, target, "m.joblib"]),
            "`adapt`": (
                ["adapt", "m.onnx", table, "-o", "adapted.onnx"],
                ["adapt", table, target, "m.joblib"],
            ),
            "`convert`": (["convert", table, "-o", "converted.csv"], ["convert", table]),
            "`inspect`": (["inspect", table], ["inspect", table]),
        }
        joblib.dump(plain_svm(assayline.read_spectra(table), target), folder / "m.joblib")
        for job, (ours, theirs) in jobs.items():
            beside(job, name, ours, theirs, folder)
        if name.startswith("corn"):
            beside("`compare`, all recipes", name, ["compare", *learn, "--seeds", 1], None, folder)
    for count in (1_000, 200_000):
        state = folder / f"state-{count}"
        state.mkdir()
        with Journal(state) as journal:
            fill(journal, range(count))
        ours, theirs = ["export", state, "-o", "out.csv"], ["export", state / "journal.sqlite"]
        beside("`export`", f"{count:,} results", ours, theirs, folder)


def python(folder):
    def microseconds(work, *arguments):
        timer = timeit.Timer(lambda: work(*arguments))
        number = max(timer.autorange()[0] // 4, 1)
        return 1e6 * min(timer.repeat(3, number)) / number

    row("`Model.run`", "Input", "assayline (µs)", "scikit-learn SVR (µs)", "Times faster")
    row(*["---"] * 5)
    for name, (table, target) in inputs(folder).items():
        spectra = assayline.read_spectra(table)
        model = assayline.train(spectra, target, split="split").model
        pipeline = plain_svm(spectra, target)
        for count in (1, 1000):
            rows = np.resize(spectra.values, (count, len(spectra.axis)))
            ours, theirs = microseconds(model.run, rows), microseconds(pipeline.predict, rows)
            row(
                f"{count:,} at once", name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{theirs / ours:.1f}"
            )


def station(folder):
    subprocess.run([sys.executable, "-m", "benchmarks.latency"], check=True)


if __name__ == "__main__":
    parts = {"commands": commands, "python": python, "station": station}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
            print()
