"""The default recipe beside the peers of the accuracy suite, on each task's test rows.

python -m benchmarks.accuracy [--recipe NAME] [--seed N]
"""

import argparse
import csv
from pathlib import Path

import numpy as np

import assayline

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PEERS = ("pls", "svm", "aom_pls", "aom_blend")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with (DATA / "suite.csv").open(newline="") as file:
        tasks = list(csv.DictReader(file))
    row("Task", "Test rows", "assayline", *PEERS, "Ratio to PLS", "Coverage", "Flagged")
    row(*["---"] * (len(PEERS) + 6))
    ratios, large, misses, coverages, flagged = [], [], [], [], []
    for task in tasks:
        figures = assayline.train(
            DATA / task["file"],
            task["target"],
            group=task["group"] or None,
            split="split",
            recipe=given.recipe,
            seed=given.seed,
        ).model.card.validation
        flagged.append(figures.flagged)
        if task["kind"] == "value":
            error = figures.rmse
            ratios.append(error / float(task["pls"]))
            large += ratios[-1:] * (figures.rows >= 50)
            coverages.append(figures.coverage)
            more = [f"{ratios[-1]:.2f}", f"{figures.coverage:.0%}"]
        else:
            error, more = 1 - figures.accuracy, ["", ""]
            misses.append(error)
        peers = [task[peer] and f"{float(task[peer]):.3g}" for peer in PEERS]
        name = f"{Path(task['file']).parent}, {task['target']}"
        row(name, figures.rows, f"{error:.3g}", *peers, *more, f"{figures.flagged:.1%}")
    print(f"\nRMSEP over tuned PLS's, geometric mean: {geometric_mean(ratios):.3f}")
    print(f"Worst such ratio with 50 or more test rows: {max(large):.2f}")
    print(f"Mean misclassified share: {np.mean(misses):.3f}")
    print(f"Median coverage of the 95 % interval: {np.median(coverages):.1%}")
    print(f"Median share of test spectra flagged: {np.median(flagged):.1%}")


if __name__ == "__main__":
    main()
