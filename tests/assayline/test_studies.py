"""The commands of docs/studies.md, from simulated raw files through `train` to `predict`."""

import csv
import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from assayline.cli import main
from tests.needs import shared
from trainer.recipes.recipe import recipe_file

DOCS = Path(__file__).resolve().parents[2] / "docs"


@pytest.mark.parametrize("study", ["sorbate", "rapeseed-oil", "rice-wine", "milk", "oranges"])
def test_a_study_runs_from_its_raw_files(tmp_path, monkeypatch, study):
    made = runpy.run_path(str(DOCS / "examples/raw_studies.py"))["write_study"](tmp_path, study)
    monkeypatch.chdir(tmp_path)
    lines = (DOCS / "studies.md").read_text("utf-8").splitlines()
    train, predict = (line.split()[1:] for line in lines if f" {study}.onnx" in line)
    # The published pipelines, with searches short enough for a test.
    at = train.index("--recipe") + 1
    recipe = recipe_file(train[at]).read_text("utf-8")
    recipe = re.sub(r"(iterations|generations) = \d+", r"\1 = 3", recipe)
    if study == "oranges":  # ten classes make each of its candidates slow
        recipe = re.sub(r"population = \d+", "population = 10", recipe)
    train[at] = "short.toml"
    Path(train[at]).write_text(recipe, "utf-8")
    for command in (train, predict):
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    _, *rows = csv.reader(result.stdout.splitlines())
    truth = made.target[[int(row[0][1:4]) - 1 for row in rows]]
    assert len(rows) == (8 if study == "rice-wine" else 4)
    if truth.dtype.kind == "U":
        assert np.mean(truth == [row[2] for row in rows]) >= 0.75
    else:
        errors = truth - [float(row[2]) for row in rows]
        assert np.sqrt(np.mean(errors**2)) < 0.5 * made.target.std()


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_real_matrices_train_from_their_sheet_and_predict_one_by_one(tmp_path):
    sugar, model = shared("data/eem_sugar"), tmp_path / "color.onnx"
    said = run(
        "train", sugar / "labels.csv", "--target=color", "--recipe=pls", "--json", "-o", model
    )
    assert json.loads(said)["validation"]["rmse"] < 2.0  # plain PLS, at its luckiest: 1.82
    _, row = csv.reader(run("predict", model, sugar / "eem/s002.csv").splitlines())
    with (sugar / "labels.csv").open() as file:
        lab = next(float(line["color"]) for line in csv.DictReader(file) if line["id"] == "s002")
    assert row[0] == "s002"
    assert float(row[3]) < lab < float(row[4])


def test_real_counts_train_with_a_lab_sheet_and_predict_without_options(tmp_path):
    milk, model = shared("data/milk_nir_onfarm"), tmp_path / "fat.onnx"
    counts, options = milk / "raw_counts.csv.gz", ["--split=split", "--recipe=pls", "--json"]
    said = run(
        "train", counts, "--labels", milk / "data.csv", "--target=fat", *options, "-o", model
    )
    assert json.loads(said)["validation"]["rmse"] < 0.2  # the lab values' SD is 0.785
    _, first, *others = csv.reader(run("predict", model, counts).splitlines())
    assert (len(others), float(first[2])) == (1223, pytest.approx(2.79, abs=0.3))
