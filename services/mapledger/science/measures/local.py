"""Measures of each row's k nearest neighbours, all from one pass over the distances."""

import numpy as np
import scipy  # It loads `stats`, which takes half a second, on first use.

from mapledger.science.measures.scores import Sample, Score, Undefined, mean_of
from mapledger.science.measures.subject import Classes, Side, Subject, stacked
from mapledger.science.ranking import Block, average_ranks
from mapledger.science.space import Arrays, Floats, Ints

NORMAL_95 = 1.6449


def _neighborhoods(subject: Subject, k: int, rows: int | None) -> tuple[Sample, Arrays]:
    return subject.part_of(_scan, subject.labels, k, rows)


def _scan(
    original: Side, maps: tuple[Side, ...], labels: Classes | None, k: int, rows: int | None
) -> tuple[Sample, Arrays]:
    """`false` are the ranks in the data of a row's map neighbours, `missing` the map's of its true ones."""
    sides = (original, *maps)

    def look(selves: Ints) -> Arrays:
        seen: Arrays = {"selves": selves}
        data = Block(original.table, selves)
        seen["near0"], seen["keys0"] = data.nearest(k)
        for i, side in enumerate(maps, 1):
            drawn = Block(side.table, selves)
            seen[f"near{i}"], seen[f"keys{i}"] = drawn.nearest(k)
            seen[f"false{i}"], seen[f"missing{i}"] = data.ranks(seen[f"near{i}"]), drawn.ranks(seen["near0"])
        return seen

    def reduce(seen: Arrays, i: int) -> Arrays:
        own = np.arange(1, k + 1)
        found: Arrays = {
            "kept": (seen[f"false{i}"] <= k).sum(axis=1),
            "mean_rank": seen[f"false{i}"].mean(axis=1),
        }
        for kind in ("false", "missing"):
            ranks = seen[f"{kind}{i}"]
            found[f"{kind}_excess"] = np.maximum(ranks - k, 0).sum(axis=1)
            found[f"{kind}_error"] = (np.abs(ranks - own) / own).sum(axis=1)
        for name, side in (("original", 0), ("embedded", i)):
            found[f"{name}_radius"] = sides[side].table.distances(seen[f"keys{side}"]).mean(axis=1)
            if labels is not None:
                found[f"{name}_agreement"] = _agreement(labels.codes, seen["selves"], seen[f"near{side}"])
        return found

    sample = original.sample(rows)
    return sample, original.by_blocks(
        sample, look, lambda seen: stacked([reduce(seen, i) for i in range(1, len(sides))])
    )


def _agreement(codes: Ints, selves: Ints, others: Ints) -> Floats:
    """The share of a row's labelled neighbours that have its label; NaN if it or they have none."""
    own, theirs = codes[selves], codes[others]
    known = (theirs >= 0).sum(axis=1)
    same = (theirs == own[:, None]).sum(axis=1)
    return np.where((own >= 0) & (known > 0), same / np.maximum(known, 1), np.nan)


def from_excess(excess: Floats, n: int, k: int | Ints) -> Floats:
    """From ranks beyond k to trustworthiness or continuity (Venna & Kaski 2001), for k < n / 2."""
    return 1 - 2 * excess / (k * (2 * n - 3 * k - 1))


def trustworthiness(subject: Subject, k: int, rows: int | None, kind: str = "false") -> Score:
    sample, found = _neighborhoods(subject, k, rows)
    n = subject.n
    expected_excess = np.array(k * (n - 1 - k) * (n - k) / (2 * (n - 1)))
    return sample.mean(from_excess(found[f"{kind}_excess"], n, k), float(from_excess(expected_excess, n, k)))


def continuity(subject: Subject, k: int, rows: int | None) -> Score:
    return trustworthiness(subject, k, rows, "missing")


def knn(subject: Subject, k: int, rows: int | None) -> Score:
    sample, found = _neighborhoods(subject, k, rows)
    return sample.mean(found["kept"] / k, k / (subject.n - 1))


def jaccard(subject: Subject, k: int, rows: int | None) -> Score:
    sample, found = _neighborhoods(subject, k, rows)
    kept = np.arange(k + 1)
    distance = 1 - kept / (2 * k - kept)
    chance = np.exp(scipy.stats.hypergeom.logpmf(kept, subject.n - 1, k, k)) @ distance
    return sample.mean(distance[found["kept"]], float(chance))


def mrre_false(subject: Subject, k: int, rows: int | None, kind: str = "false") -> Score:
    """Mean relative rank error (Lee & Verleysen 2009)."""
    sample, found = _neighborhoods(subject, k, rows)
    n, own = subject.n, np.arange(1, k + 1)
    worst = (np.abs(n - 2 * own + 1) / own).sum()
    expected_shift = (own * (own - 1) + (n - 1 - own) * (n - own)) / (2 * (n - 1))
    return sample.mean(found[f"{kind}_error"] / worst, float((expected_shift / own).sum() / worst))


def mrre_missing(subject: Subject, k: int, rows: int | None) -> Score:
    return mrre_false(subject, k, rows, "missing")


def misplaced(subject: Subject, k: int, rows: int | None) -> Score:
    """A one-sided rank-sum test at 5%, row by row: are its map neighbours closer than k random rows?"""
    n = subject.n
    threshold = n / 2 - NORMAL_95 * np.sqrt(n * (n - 1 - k) / (12 * k))
    if threshold < (k + 1) / 2:
        raise Undefined(f"among {n} rows even a perfect placement cannot be told from chance")
    sample, found = _neighborhoods(subject, k, rows)
    return sample.mean((found["mean_rank"] > threshold).astype(np.float64), 0.95)


def density(subject: Subject, k: int, rows: int | None) -> Score:
    """Spearman correlation of each row's mean distance to its k nearest neighbours in either space."""
    sample, found = _neighborhoods(subject, k, rows)
    a, b = (average_ranks(found[f"{side}_radius"]).astype(np.float64) for side in ("original", "embedded"))
    a, b = a - mean_of(a, "the local radii in the data"), b - mean_of(b, "the local radii on the map")
    return sample.correlation(a * b, a * a, b * b)


def label_agreement(subject: Subject, k: int, rows: int | None) -> Score:
    sizes = subject.classes.sizes
    sample, found = _neighborhoods(subject, k, rows)
    original, embedded = found["original_agreement"], found["embedded_agreement"]
    if np.isnan(original).all() or np.isnan(embedded).all():
        raise Undefined("no labelled row that was measured has a labelled neighbour")
    chance = (sizes * (sizes - 1)).sum() / (sizes.sum() * (sizes.sum() - 1))
    return sample.mean(embedded, float(chance), {"original": float(np.nanmean(original))})
