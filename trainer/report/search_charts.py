"""Charts of how the model was found: each selector's evidence, and the tuner's progress."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trainer.findings import Curve
from trainer.report import plotting
from trainer.report.findings import Findings
from trainer.report.plotting import BLUE, GREY, ORANGE, Chart, dots, figure, line

_STAR: dict[str, Any] = {"color": ORANGE, "symbol": "star", "size": 13, "opacity": 1}


def search_charts(findings: Findings) -> Iterator[Chart]:
    yield from map(_selection, findings.curves)
    trace = np.array(findings.trace).reshape(-1, 3)
    finite = np.flatnonzero(np.isfinite(trace[:, 2]))
    if not len(finite):
        return
    c, gamma, score = trace.T
    best = finite[[score[finite].argmin()]]
    rows = np.union1d(plotting.evenly(finite, plotting.MOST_POINTS), best)
    number = (rows + 1).astype(np.float64)
    yield Chart(
        "The tuner's convergence",
        "These scores steered the search, so they flatter: quote the figures above.",
        figure(
            [
                dots(number, score[rows], "Candidate", color=GREY, size=4),
                line(
                    number,
                    np.fmin.accumulate(score)[rows],
                    "Best so far",
                    color=BLUE,
                    shape="hv",
                ),
            ],
            "Candidates proposed",
            "Score (lower is better)",
        ),
    )
    rank = score[rows].argsort().argsort().tolist()
    logarithmic = {"exponentformat": "power", "type": "log", "dtick": 1}
    yield Chart(
        "Where the tuner looked",
        "Darker is better.",
        figure(
            [
                dots(c[rows], gamma[rows], color=rank, colorscale="Viridis")
                | {"x": c[rows].tolist(), "y": gamma[rows].tolist()},
                dots(c[best], gamma[best], "Best", **_STAR),
            ],
            "C",
            "gamma",
            xaxis=logarithmic,
            yaxis=logarithmic,
        ),
    )


def _selection(curve: Curve) -> Chart:
    if curve.chosen is None:
        traces = [plotting.bars(curve.x, curve.y)]
    else:
        traces = [line(curve.x, curve.y, color=BLUE) | {"mode": "lines+markers"}]
    if curve.chosen is not None:
        at = [int(abs(curve.x - curve.chosen).argmin())]
        traces.append(dots(curve.x[at], curve.y[at], "Chosen", **_STAR))
    return Chart(
        curve.title,
        "The selector's own evidence, from the training rows.",
        figure(traces, curve.x_label, curve.y_label, bargap=0),
        is_wide=True,
    )
