"""Shapes whose number of groups is known. Each takes a generator and a number of rows.

The tests' constants were tuned on `NO_GROUPS` and `GROUPS`. The `LATER_` shapes were written afterwards.
"""

from functools import partial

import numpy as np


def _noisy(random, points, noise, d=None):
    """Turned into d dimensions, with Gaussian noise in all of them."""
    if d:
        points = points @ np.linalg.qr(random.normal(size=(d, points.shape[1])))[0].T
    return points + noise * random.normal(size=points.shape)


def _tails(random, n, d, freedom):
    return random.normal(size=(n, d)) / np.sqrt(random.chisquare(freedom, (n, 1)) / freedom)


def _curve(random, n, path, length, noise, d=None):
    """Rows spread evenly by arc length, since a change of pace is a real change of density."""
    t = np.linspace(0, length, 2000)
    arc = np.r_[0, np.linalg.norm(np.diff(np.column_stack(path(t)), axis=0), axis=1).cumsum()]
    return _noisy(random, np.column_stack(path(np.interp(random.uniform(0, arc[-1], n), arc, t))), noise, d)


def _circle(t):
    return np.cos(t), np.sin(t)


def _trefoil(t):
    return np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)


def _spiral(t):
    return (t + 4.7) * np.cos(t), (t + 4.7) * np.sin(t)


def _sphere(random, n, d):
    points = random.normal(size=(n, d))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _tree(random, n, branches, d, noise):
    steps = 10 * _sphere(random, branches, d)
    starts = np.zeros((branches, d))
    for branch in range(1, branches):
        parent = (branch - 1) // 2
        starts[branch] = starts[parent] + steps[parent]
    branch = random.integers(branches, size=n)
    return _noisy(random, starts[branch] + random.random((n, 1)) * steps[branch], noise)


def _s_sheet(random, n):
    t = random.uniform(-1.5 * np.pi, 1.5 * np.pi, n)
    return np.column_stack([np.sin(t), random.uniform(0, 2, n), np.sign(t) * (np.cos(t) - 1)])


def _depths(random, n, genes, mean):
    """Counts of one cell type, sequenced to different depths."""
    rates = random.lognormal(0, 1.5, genes)
    return random.poisson(mean * random.lognormal(0, 0.4, (n, 1)) * rates / rates.mean())


def _normalised(counts):
    """As the `single_cell` preset does it."""
    counts = counts[counts.sum(1) > 0]
    totals = counts.sum(1, keepdims=True)
    return np.log1p(counts / totals * np.median(totals))


def _copies(random, points, n):
    return points[random.integers(len(points), size=n)]


def _bent(points):
    return np.c_[points[:, 0], points[:, 1] + points[:, 0] ** 2, points[:, 2:]]


NO_GROUPS = {
    "banana, 6-d": lambda r, n: _bent(r.normal(size=(n, 6)) * np.r_[2, np.full(5, 0.5)]),
    "Gaussian, 2-d": lambda r, n: r.normal(size=(n, 2)),
    "Gaussian, 10-d": lambda r, n: r.normal(size=(n, 10)),
    "Gaussian, 50-d": lambda r, n: r.normal(size=(n, 50)),
    "Gaussian, 300-d": lambda r, n: r.normal(size=(n, 300)),
    "Gaussian, one long axis": lambda r, n: r.normal(size=(n, 20)) * np.r_[10, np.ones(19)],
    "Gaussian, falling spectrum": lambda r, n: r.normal(size=(n, 50)) / np.arange(1, 51),
    "uniform square": lambda r, n: r.random((n, 2)),
    "uniform cube, 10-d": lambda r, n: r.random((n, 10)),
    "Student t(3), 10-d": lambda r, n: _tails(r, n, 10, 3),
    "Student t(2), 50-d": lambda r, n: _tails(r, n, 50, 2),
    "log-normal, 5-d": lambda r, n: r.lognormal(size=(n, 5)),
    "line in 30-d noise": lambda r, n: _noisy(r, r.uniform(0, 40, (n, 1)), 1, 30),
    "circle": lambda r, n: _curve(r, n, _circle, 2 * np.pi, 0.03),
    "arc in 50-d noise": lambda r, n: _curve(r, n, _circle, 1.5 * np.pi, 0.1, 50),
    "spiral": lambda r, n: _curve(r, n, _spiral, 3 * np.pi, 0.2),
    "trefoil": lambda r, n: _curve(r, n, _trefoil, 2 * np.pi, 0.05),
    "Swiss roll": lambda r, n: np.c_[_curve(r, n, _spiral, 3 * np.pi, 0.05), r.uniform(0, 21, n)],
    "S sheet": _s_sheet,
    "sphere": lambda r, n: _sphere(r, n, 3),
    "tree, 7 branches": lambda r, n: _tree(r, n, 7, 20, 0.3),
    "tree, 15 branches": lambda r, n: _tree(r, n, 15, 60, 0.5),
    "Poisson counts": lambda r, n: r.poisson(3, (n, 20)),
    "sparse counts": lambda r, n: r.poisson(0.15, (n, 30)),
    "sparse counts, 500 genes": lambda r, n: np.log1p(_depths(r, n, 500, 0.1)),
    "sparse counts, rotated": lambda r, n: _noisy(r, r.poisson(0.3, (n, 12)), 0, 12),
    "normalised counts": lambda r, n: _normalised(_depths(r, n, 300, 0.1)),
    "Likert answers": lambda r, n: np.round(3 + r.normal(size=(n, 1)) + r.normal(size=(n, 8))).clip(1, 5),
    "clipped Gaussian": lambda r, n: r.normal(size=(n, 6)).clip(0),
    "helix": lambda r, n: _curve(r, n, lambda t: (*_circle(t), t / 6), 6 * np.pi, 0.05),
    "random walk, 30-d": lambda r, n: _noisy(r, r.normal(size=(n, 30)).cumsum(0), 1),
    "line": lambda r, n: r.random((n, 1)) * [1, 2],
    "Cauchy, 3-d": lambda r, n: _tails(r, n, 3, 1),
    "binary noise": lambda r, n: r.random((n, 25)) < 0.3,
    "rounded Gaussian": lambda r, n: np.round(r.normal(size=(n, 5)) * 1.5),
    "one binary column": lambda r, n: np.c_[r.normal(size=(n, 3)), 5 * r.integers(2, size=n)],
    "duplicated rows": lambda r, n: _copies(r, r.normal(size=(n // 8, 10)), n),
    "near-duplicates": lambda r, n: _noisy(r, _copies(r, r.normal(size=(n // 5, 5)), n), 0.001),
}


def _blobs(random, n, shares, d, apart, spreads=1.0, draw=None):
    """Groups whose closest two centres are `apart` from each other."""
    k = len(shares)
    centres = np.eye(k, d) if k <= d else np.c_[np.arange(k) % 3, np.arange(k) // 3, np.zeros((k, d - 2))]
    centres = centres * apart / (np.sqrt(2) if k <= d else 1)
    group = np.searchsorted(np.cumsum(shares) / np.sum(shares), (np.arange(n) + 0.5) / n)
    noise = draw(random, n, d) if draw else random.normal(size=(n, d))
    return centres[group] + noise * np.broadcast_to(spreads, k)[group, None]


def _moons(random, n):
    upper = _curve(random, n // 2, _circle, np.pi, 0.05)
    return np.r_[upper, [1, 0.5] - _curve(random, n - n // 2, _circle, np.pi, 0.05)]


def _rings(random, n):
    outer = _curve(random, n - n // 3, _circle, 2 * np.pi, 0.04)
    return np.r_[outer, 0.5 * _curve(random, n // 3, _circle, 2 * np.pi, 0.08)]


def _cell_types(random, n, types, genes):
    rates = random.lognormal(-1, 1, genes) * np.where(random.random((types, genes)) < 0.1, 6, 1)
    return np.log1p(random.poisson(rates[np.arange(n) % types]))


GROUPS = {
    "2 blobs, 2-d": (2, lambda r, n: _blobs(r, n, [1, 1], 2, 8)),
    "3 blobs, 10-d": (3, lambda r, n: _blobs(r, n, [1] * 3, 10, 8)),
    "5 blobs, 50-d": (5, lambda r, n: _blobs(r, n, [1] * 5, 50, 8)),
    "10 blobs, 20-d": (10, lambda r, n: _blobs(r, n, [1] * 10, 20, 10)),
    "6 blobs on a grid": (6, lambda r, n: _blobs(r, n, [1] * 6, 2, 10)),
    "unequal sizes": (3, lambda r, n: _blobs(r, n, [80, 15, 5], 10, 10)),
    "unequal spreads": (3, lambda r, n: _blobs(r, n, [1] * 3, 10, 15, [0.3, 1, 2])),
    "parallel cigars": (2, lambda r, n: _blobs(r, n, [1, 1], 5, 8) * [1, 1, 8, 1, 1]),
    "two moons": (2, _moons),
    "two rings": (2, _rings),
    "tight inside wide": (2, lambda r, n: _blobs(r, n, [1, 1], 50, 0, [1, 50])),
    "2 blobs 6 SD apart": (2, lambda r, n: _blobs(r, n, [1, 1], 2, 6)),
    "4 blobs 6 SD apart, 50-d": (4, lambda r, n: _blobs(r, n, [1] * 4, 50, 6)),
    "20 blobs, 30-d": (20, lambda r, n: _blobs(r, n, [1] * 20, 30, 12)),
    "a group of 3%": (2, lambda r, n: _blobs(r, n, [97, 3], 20, 12)),
    "heavy-tailed blobs": (3, lambda r, n: _blobs(r, n, [1] * 3, 10, 15, draw=partial(_tails, freedom=3))),
    "rounded blobs": (3, lambda r, n: np.round(_blobs(r, n, [1] * 3, 4, 10))),
    "binary prototypes": (
        3,
        lambda r, n: (r.random((3, 40)) < 0.5)[np.arange(n) % 3] ^ (r.random((n, 40)) < 0.05),
    ),
    "a ball in a shell": (
        2,
        lambda r, n: _noisy(r, _sphere(r, n, 3) * 8 * (np.arange(n) % 3 > 0)[:, None], 0.5),
    ),
    "4 cell types, 300 genes": (4, lambda r, n: _cell_types(r, n, 4, 300)),
}


def _torus(random, n):
    u, v = random.uniform(0, 2 * np.pi, (2, n))
    return np.column_stack([(3 + np.cos(v)) * np.cos(u), (3 + np.cos(v)) * np.sin(u), np.sin(v)])


def _gradient(random, n, genes):
    """Counts of cells that change evenly from one type to another."""
    ends, t = random.lognormal(-1, 1, (2, genes)), random.random((n, 1))
    return _normalised(random.poisson(t * ends[0] + (1 - t) * ends[1]))


def _saddle(x, y):
    return np.column_stack([x, y, x**2 - y**2])


def _families(random, n):
    group = np.arange(n) % 6
    return random.normal(size=(n, 40)) + 6 * np.eye(6, 40)[group] + 30 * np.eye(2, 40, 10)[group // 3]


def _arms(random, n):
    arm = _curve(random, n, _spiral, 1.5 * np.pi, 0.15)
    return arm * np.where(np.arange(n) % 2, 1, -1)[:, None]


LATER_NO_GROUPS = {
    "exponential, 8-d": lambda r, n: r.exponential(size=(n, 8)),
    "horseshoe with thin ends": lambda r, n: _noisy(
        r, np.column_stack(_circle(r.normal(0, 0.9, n))), 0.06, 8
    ),
    "saddle": lambda r, n: _noisy(r, _saddle(*r.normal(size=(2, n))), 0.2, 10),
    "comet": lambda r, n: r.gamma(2, size=(n, 1)) * (r.normal(0, 0.15, (n, 5)) + np.eye(5)[0]),
    "torus": _torus,
    "figure of eight": lambda r, n: _curve(r, n, lambda t: (np.sin(t), np.sin(2 * t)), 2 * np.pi, 0.04, 10),
    "sine wave": lambda r, n: _curve(r, n, lambda t: (t, 2 * np.sin(t)), 4 * np.pi, 0.2),
    "rank 3 in 120-d noise": lambda r, n: _noisy(r, 5 * r.normal(size=(n, 3)), 1, 120),
    "counts along a gradient": lambda r, n: _gradient(r, n, 150),
    "rounded log-normal": lambda r, n: np.round(r.lognormal(1, 0.7, (n, 4))),
    "a bootstrap of a sheet": lambda r, n: _copies(r, _noisy(r, r.random((n, 2)), 0.01, 12), n),
    "shell, 20-d": lambda r, n: _sphere(r, n, 20),
    "tree, 11 branches": lambda r, n: _tree(r, n, 11, 30, 0.4),
    "star of 8 rays": lambda r, n: _noisy(
        r, 12 * r.random((n, 1)) * np.eye(8)[r.integers(8, size=n)], 0.4, 25
    ),
}

LATER_GROUPS = {
    "8 blobs, 100-d": (8, lambda r, n: _blobs(r, n, [1] * 8, 100, 11)),
    "2 families of 3": (6, _families),
    "skewed blobs": (
        4,
        lambda r, n: _blobs(r, n, [4, 3, 2, 1], 6, 14, draw=lambda r, n, d: r.exponential(size=(n, d))),
    ),
    "sheared blobs": (
        3,
        lambda r, n: _blobs(r, n, [1] * 3, 8, 10) @ (np.eye(8) + 0.3 * r.normal(size=(8, 8))),
    ),
    "two spiral arms": (2, _arms),
    "a dot in a ring": (
        2,
        lambda r, n: _noisy(r, _sphere(r, n, 2) * 6 * (np.arange(n) % 4 > 0)[:, None], 0.3, 10),
    ),
    "6 cell types, normalised": (6, lambda r, n: _normalised(np.expm1(_cell_types(r, n, 6, 400)).round())),
}
