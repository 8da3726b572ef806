"""The search: PLS and LS-SVM candidates compete out of fold, and the best few are kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spectroscopy.arrays import Floats, Mask
from trainer.auto.committee import Expansion
from trainer.auto.doubt import belief, class_error, robust_error
from trainer.auto.machine import FINAL_CENTRES, SEARCH_CENTRES, Machine
from trainer.auto.pretreatments import Pretreatment, pretreatments
from trainer.auto.projection import Projection
from trainer.auto.rows import TRUSTED, Rows
from trainer.auto.views import WEIGHTINGS, Weighting, learn_view
from trainer.export.forms import Affine, apply_forms
from trainer.models.pls import pls_rotations
from trainer.models.pls_folds import PlsFolds
from trainer.parallel import on_threads, spread
from trainer.progress import advance
from trainer.splitting.folds import Folds
from trainer.target import Target

_PLS_COMPONENTS = 20
# Of each kind of candidate, the pretreatments that go on to be refitted in every fold.
_SHORTLIST = 3
# Past this many rows, a fifth of them is enough to draw up that shortlist.
_ALL_SCREENED = 350
_MOST_MEMBERS = 7
# A member's error may be this many times the best one's.
_TOLERANCE = 1.3


@dataclass(frozen=True, eq=False)
class Candidate:
    pretreatment: Pretreatment
    out_of_fold: Floats
    components: int = 0
    weighting: Weighting | None = None
    """For an LS-SVM, as `components` is for PLS."""


@dataclass(frozen=True, eq=False)
class Member:
    words: str
    projection: Projection
    expansion: Expansion
    out_of_fold: Floats
    bands: Floats | None = None
    trace: Floats | None = None


def search(
    rows: Rows, axis: Floats, folds: Folds, judged: Mask, is_quantity: bool, seed: int
) -> tuple[list[Member], Floats]:
    """The members, best first, and the weight that each row's lab value had in them.

    Candidates compete on the out-of-fold errors of the `judged` rows.
    """
    treatments = pretreatments(rows.values, axis)

    measure = robust_error if is_quantity else class_error

    def errors(scores: Floats) -> Floats:
        return measure(scores[..., judged, :], rows.answers[judged])

    def error(candidate: Candidate) -> float:
        return float(errors(candidate.out_of_fold))

    advance("Cross-validating PLS", 0, 1)
    for _ in range(3):  # a grossly wrong lab value can hide a lesser one
        scan = on_threads(partial(_pls, rows, folds, errors), treatments)
        linear = sorted(scan, key=error)[:_SHORTLIST]
        before, rows = rows.weights, _weighted(rows, linear, is_quantity)
        if np.array_equal(before >= TRUSTED, rows.weights >= TRUSTED):
            break

    designs = [(one, weighting) for weighting in WEIGHTINGS for one in treatments]
    screened = rows if len(rows) <= _ALL_SCREENED else rows.sample(max(len(rows) // 5, 160))
    screening = spread(partial(_cost, screened), designs, "Weighing bands and kernels")
    costs = np.reshape(screening, (len(WEIGHTINGS), -1))
    firsts = np.arange(0, len(designs), len(treatments))[:, None]
    shortlist = (firsts + costs.argsort(axis=1, kind="stable")[:, :_SHORTLIST]).ravel().tolist()
    jobs = [designs[index] for index in shortlist]
    answers = spread(partial(_out_of_fold, rows, folds), jobs, "Refitting the best in folds")
    kernels = [
        Candidate(treatment, own, weighting=weighting)
        for (treatment, weighting), own in zip(jobs, answers, strict=True)
    ]

    ranked = sorted([*kernels, *linear], key=error)[:_MOST_MEMBERS]
    best = [one for one in ranked if error(one) <= _TOLERANCE * error(ranked[0])]
    rows = _weighted(rows, best, is_quantity)
    return spread(partial(_finish, rows, seed), best, "Tuning C and gamma"), rows.weights


def _weighted(rows: Rows, candidates: list[Candidate], is_quantity: bool) -> Rows:
    if not is_quantity:
        return rows
    answers = np.array([candidate.out_of_fold for candidate in candidates])
    return replace(rows, weights=belief((answers - rows.answers)[..., 0]))


def _pls(
    rows: Rows, folds: Folds, errors: Callable[[Floats], Floats], treatment: Pretreatment
) -> Candidate:
    trusted = [(train[rows.weights[train] >= TRUSTED], test) for train, test in folds]
    validation = PlsFolds(Target(rows.answers), trusted)
    treated = apply_forms([*treatment.scatter, *treatment.filter], rows.values)
    answers = validation.scores(treated, _PLS_COMPONENTS)[:, np.argsort(validation.held)]
    best = int(errors(answers).argmin())
    return Candidate(treatment, answers[best].copy(), components=best + 1)


def _cost(rows: Rows, design: tuple[Pretreatment, Weighting]) -> float:
    return learn_view(*design, rows).shape.cost


def _out_of_fold(rows: Rows, folds: Folds, design: tuple[Pretreatment, Weighting]) -> Floats:
    """Bands and kernel settings have seen the lab values, so each fold learns its own."""
    answers = np.empty_like(rows.answers)
    for done, (train, test) in enumerate(folds):
        advance("Refitting the best in folds", done, len(folds))
        known = rows.take(train)
        view = learn_view(*design, known)
        expansion = Machine.on(view, known).fit(known, SEARCH_CENTRES)
        answers[test] = expansion.apply(view.projection.apply(rows.values[test]))
    return answers


def _finish(rows: Rows, seed: int, candidate: Candidate) -> Member:
    treatment = candidate.pretreatment
    if candidate.weighting is None:
        return _finish_pls(rows.trusted(), candidate)
    view = learn_view(treatment, candidate.weighting, rows)
    machine, trace = Machine.on(view, rows).tune(rows, seed)
    words = (
        f"LS-SVM (C {machine.C:.3g}, gamma {machine.gamma:.3g}) on {len(machine.straight)} scores "
        f"of {candidate.weighting.words}; {treatment.words}"
    )
    expansion = machine.fit(rows, FINAL_CENTRES)
    return Member(words, view.projection, expansion, candidate.out_of_fold, view.bands, trace)


def _finish_pls(rows: Rows, candidate: Candidate) -> Member:
    treatment = candidate.pretreatment
    treated = apply_forms([*treatment.scatter, *treatment.filter], rows.values)
    rotations = pls_rotations(treated, rows.answers, candidate.components)
    projection = Projection.onto(rotations, treatment, treated, rows.answers)
    design = np.column_stack([projection.apply(rows.values) / projection.reach, np.ones(len(rows))])
    solved = np.linalg.lstsq(design, rows.answers)[0]
    expansion = Expansion(Affine(solved[:-1] / projection.reach[:, None], solved[-1]))
    words = f"PLS with {rotations.shape[1]} components; {treatment.words}"
    return Member(words, projection, expansion, candidate.out_of_fold)
