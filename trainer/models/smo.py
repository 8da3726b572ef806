"""One warm-started SVM solver for classes and quantities alike, compiled by numba.

Both duals are: minimise b'Kb / 2 - y'b + epsilon * |b|_1 with sum(b) = 0 and low <= b <= high.
A classifier has y = +-1, epsilon = 0 and one-sided bounds. A held-out row has low = high = 0.
Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005), as in libsvm. Pairwise steps
crawl when C is large, so now and then all the free coefficients take a Newton step together.
"""

import numpy as np
from numba import njit

from spectroscopy.arrays import Floats, Indices, Mask

TOLERANCE = 1e-3
"""libsvm's default, so that a search scores the models that scikit-learn would fit."""

_MOST_STEPS = 2_000_000
_RIDGE = 1e-11
_INDEX_BITS = 0xFFFF

_compiled = njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def solve_folds(
    kernel: Floats,
    members: Indices,
    y: Floats,
    two_sided: bool,
    cost: float,
    epsilon: float,
    trains: Mask,
    held: Indices,
    ends: Indices,
    solutions: Floats,
    decisions: Floats,
) -> None:
    """Fit the rows `members` of `kernel` in every fold, and score all the held-out rows.

    `trains` is [folds, rows], and fold f holds out `held[ends[f]:ends[f + 1]]`. `solutions`
    [folds, members] holds the starting coefficients as shares of the cost, and is overwritten.
    The scores go into `decisions`, in the order of `held`.
    """
    size = len(members)
    own = kernel
    if size < len(kernel):
        own = np.empty((size, size))
        for i in range(size):
            source, copy = kernel[members[i]], own[i]
            for j in range(size):
                copy[j] = source[np.uintp(members[j])]
    low, high, beta = np.empty(size), np.empty(size), np.empty(size)
    for fold in range(len(trains)):
        for i in range(size):
            bound = cost if trains[fold, members[i]] else 0.0
            low[i] = -bound if two_sided or y[i] < 0 else 0.0
            high[i] = bound if two_sided or y[i] > 0 else 0.0
            beta[i] = solutions[fold, i] * cost
        offset = _solve(own, y, epsilon, low, high, beta)
        rows, scores = held[ends[fold] : ends[fold + 1]], decisions[ends[fold] : ends[fold + 1]]
        for k in range(len(rows)):
            scores[k] = offset
        for i in range(size):
            solutions[fold, i] = beta[i] / cost
            if beta[i] != 0:
                source, weight = kernel[members[i]], beta[i]
                for k in range(len(rows)):
                    scores[k] += weight * source[np.uintp(rows[k])]


@_compiled
def _solve(
    kernel: Floats, y: Floats, epsilon: float, low: Floats, high: Floats, beta: Floats
) -> float:
    """Improve `beta` in place until no pair violates optimality, and return the intercept."""
    size = len(y)
    residual = _start(kernel, y, epsilon, low, high, beta)
    # What raising or lowering a coefficient gains is its residual plus `up` or `down`.
    up, down = np.empty(size), np.empty(size)
    for k in range(size):
        up[k], down[k] = _slopes(beta[k], low[k], high[k], epsilon)
    since_newton = 0
    for _ in range(_MOST_STEPS):
        most, least = np.int64(-(2**63)), np.int64(-(2**63))
        for k in range(size):
            most = max(most, _key(residual[k] + up[k], k))
            least = max(least, _key(-(residual[k] + down[k]), k))
        i, j = most & _INDEX_BITS, least & _INDEX_BITS
        top, bottom = residual[i] + up[i], residual[j] + down[j]
        if not top - bottom >= TOLERANCE:
            break
        since_newton += 1
        if since_newton % 16 == 0:
            free = 0
            for k in range(size):
                free += up[k] == down[k]
            if free > 2 and since_newton * size > free * free * (free / 24 + 4):
                _newton(kernel, residual, up, down, low, high, beta, epsilon)
                since_newton = 0
                continue
        first, most = kernel[i], np.int64(0)
        for k in range(size):
            gain = max(top - residual[k] - down[k], 0.0)
            most = max(most, _key(gain * gain / max(1.0 - first[k], 1e-12), k))
        j = most & _INDEX_BITS
        # A coefficient stops at zero, where the slope of |b| changes.
        ceiling = 0.0 if beta[i] < 0 else high[i]
        floor = 0.0 if beta[j] > 0 else low[j]
        step = (top - residual[j] - down[j]) / max(2.0 - 2.0 * first[j], 1e-12)
        step = min(step, ceiling - beta[i], beta[j] - floor)
        beta[i] = ceiling if step == ceiling - beta[i] else beta[i] + step
        beta[j] = floor if step == beta[j] - floor else beta[j] - step
        up[i], down[i] = _slopes(beta[i], low[i], high[i], epsilon)
        up[j], down[j] = _slopes(beta[j], low[j], high[j], epsilon)
        second = kernel[j]
        for k in range(size):
            residual[k] -= step * (first[k] - second[k])
    return _intercept(residual, epsilon, low, high, beta)


@_compiled
def _intercept(residual: Floats, epsilon: float, low: Floats, high: Floats, beta: Floats) -> float:
    """The mean over the free coefficients or, as in libsvm, the middle of what the rest allow."""
    total, free, top, bottom = 0.0, 0, -np.inf, np.inf
    for k in range(len(beta)):
        settled = beta[k]
        for bound in (low[k], 0.0, high[k]):
            if abs(settled - bound) < 1e-12 * (high[k] - low[k]):  # only rounding kept it off
                settled = bound
        up, down = _slopes(settled, low[k], high[k], epsilon)
        top, bottom = max(top, residual[k] + up), min(bottom, residual[k] + down)
        if up == down:
            total, free = total + residual[k] + up, free + 1
    if free:
        return total / free
    if top == -np.inf:  # a class with no training row in this fold
        return 0.0 if bottom == np.inf else bottom
    return top if bottom == np.inf else (top + bottom) / 2


@_compiled
def _key(value: float, index: int) -> np.int64:
    """An integer that sorts as `value` does and ends in `index`: its maximum is a SIMD argmax."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & (2**63 - 1))) & ~_INDEX_BITS) | index


@_compiled
def _slopes(beta: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    up = -np.inf if beta >= high else (epsilon if beta < 0 else -epsilon)
    down = np.inf if beta <= low else (-epsilon if beta > 0 else epsilon)
    return up, down


@_compiled
def _start(
    kernel: Floats, y: Floats, epsilon: float, low: Floats, high: Floats, beta: Floats
) -> Floats:
    """y - K beta, after shrinking a start that is far too large for this kernel."""
    size = len(y)
    fitted = np.zeros(size)
    for i in range(size):
        if beta[i] != 0:
            row, weight = kernel[i], beta[i]
            for k in range(size):
                fitted[k] += weight * row[k]
    linear, square, bounded = 0.0, 0.0, False
    for k in range(size):
        linear += y[k] * beta[k] - epsilon * abs(beta[k])
        square += beta[k] * fitted[k]
        bounded |= beta[k] != 0 and (beta[k] == low[k] or beta[k] == high[k])
    share = min(max(linear / square, 0.0), 1.0) if square > 0 else 1.0
    if bounded and share > 0.25:  # coefficients on a bound are likely to stay there
        share = 1.0
    for k in range(size):
        beta[k] *= share
        fitted[k] = y[k] - share * fitted[k]
    return fitted


@_compiled
def _newton(
    kernel: Floats,
    residual: Floats,
    up: Floats,
    down: Floats,
    low: Floats,
    high: Floats,
    beta: Floats,
    epsilon: float,
) -> None:
    """Minimise over the free coefficients, fixing each one that reaches a bound on the way."""
    free, count = np.empty(len(beta), np.intp), 0
    for k in range(len(beta)):
        if up[k] == down[k]:
            free[count], count = k, count + 1
    factor, pull = np.empty((count, count)), np.empty(count)
    for a in range(count):
        pull[a] = residual[free[a]] + up[free[a]]
        for b in range(a, count):
            factor[a, b] = kernel[free[a], free[b]]
        factor[a, a] += _RIDGE
    if not _cholesky(factor):
        return
    before, move, ones = beta.copy(), np.empty(count), np.empty(count)
    while count > 1:
        for a in range(count):
            move[a], ones[a] = pull[a], 1.0
        _balanced_solve(factor, move[:count], ones[:count])
        length, blocked, edge = 1.0, -1, 0.0
        for a in range(count):
            k = free[a]
            if move[a] > 0:
                limit = 0.0 if before[k] < 0 else high[k]
            else:
                limit = 0.0 if before[k] > 0 else low[k]
            if abs(move[a]) * length > abs(limit - beta[k]):
                length, blocked, edge = abs((limit - beta[k]) / move[a]), a, limit
        for a in range(count):
            beta[free[a]] += length * move[a]
            pull[a] *= 1 - length
        if blocked < 0:
            break
        beta[free[blocked]] = edge
        _remove(factor, count, blocked)
        count -= 1
        for a in range(blocked, count):
            free[a], pull[a] = free[a + 1], pull[a + 1]
    for i in range(len(beta)):
        if beta[i] != before[i]:
            up[i], down[i] = _slopes(beta[i], low[i], high[i], epsilon)
            row, change = kernel[i], beta[i] - before[i]
            for k in range(len(beta)):
                residual[k] -= change * row[k]


@_compiled
def _cholesky(matrix: Floats) -> bool:
    """Overwrite the upper triangle with U, where U'U is the matrix. False if there is none."""
    size = np.uintp(len(matrix))
    for a in range(size):
        for b in range(a):
            weight = matrix[b, a]
            for k in range(a, size):
                matrix[a, k] -= weight * matrix[b, k]
        if not matrix[a, a] > 0:
            return False
        weight = 1 / np.sqrt(matrix[a, a])
        for k in range(a, size):
            matrix[a, k] *= weight
    return True


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _balanced_solve(factor: Floats, move: Floats, ones: Floats) -> None:
    """Overwrite `move` with the x of U'U x = move - c, for the constant c that makes sum(x) 0."""
    size, one = np.uintp(len(move)), np.uintp(1)
    cross, square = 0.0, 0.0
    for a in range(size):
        first, second = move[a] / factor[a, a], ones[a] / factor[a, a]
        move[a], ones[a] = first, second
        cross, square = cross + first * second, square + second * second
        for k in range(a + one, size):
            move[k] -= first * factor[a, k]
            ones[k] -= second * factor[a, k]
    total = 0.0
    for back in range(size):
        row, known = size - one - back, 0.0
        for k in range(row + one, size):
            known += factor[row, k] * move[k]
        move[row] = (move[row] - cross / square * ones[row] - known) / factor[row, row]
        total += move[row]
    for k in range(size):
        move[k] -= total / size


@_compiled
def _remove(factor: Floats, size: int, gone: int) -> None:
    """Make U the factor of its matrix without row and column `gone`, by Givens rotations."""
    last = np.uintp(size - 1)
    for a in range(size):
        for k in range(np.uintp(max(gone, a - 1)), last):
            factor[a, k] = factor[a, k + np.uintp(1)]
    for a in range(gone, size - 1):
        length = np.hypot(factor[a, a], factor[a + 1, a])
        cosine, sine = factor[a, a] / length, factor[a + 1, a] / length
        for k in range(np.uintp(a), last):
            upper, lower = factor[a, k], factor[a + 1, k]
            factor[a, k] = cosine * upper + sine * lower
            factor[a + 1, k] = cosine * lower - sine * upper
