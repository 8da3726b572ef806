"""The commands of docs/studies.md, from simulated raw files through `train` to `predict`."""

import csv
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from assayline.cli import main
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
    recipe = re.sub(r"population = \d+", "population = 10", recipe)
    recipe = recipe.replace('"svm"\nintervals', '"lssvm"\nintervals')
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
