"""What the groups look like. All of these scores pass on data without groups, so none decides the verdict."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from mapledger.matrices import dense
from mapledger.schemas.evidence import MAX_GROUPS, Description, Feature, Variant
from mapledger.science import preprocess
from mapledger.science.evidence import cloud as clouds
from mapledger.science.evidence import partitions
from mapledger.science.evidence.cloud import MAX_DIMENSIONS, Cloud, squared_distances
from mapledger.science.evidence.communities import communities
from mapledger.science.evidence.dither import variances
from mapledger.science.evidence.merge import merge
from mapledger.science.space import Floats, Ints, Matrix, Prepared, Source

ROWS = 1000
GROUP_ROWS = 40
CROSSING_K = (5, 10, 15)
RESAMPLES = 5
FOLDS = 5
FEATURES = 3


@dataclass(frozen=True)
class Portrait:
    """The lists have an entry for each of the largest groups."""

    description: Description
    confidence: list[float]
    resampling: list[float]
    features: list[list[Feature]]


def describe(
    source: Source,
    prepared: Prepared,
    cloud: Cloud,
    labels: Ints,
    found: Ints,
    of: Literal["supported", "offered"],
) -> Portrait:
    """`labels` has two or more groups, largest first; `found` is the graph's communities."""
    rows = partitions.sample_groups(np.where(labels < MAX_GROUPS, labels, -1), ROWS, GROUP_ROWS)
    points, own = cloud.values[rows].astype(np.float64), labels[rows]
    member = (own == np.arange(partitions.count(own))[:, None]).astype(float)
    distances = np.sqrt(squared_distances(points, points))
    silhouette, within, between = _distances(distances, member)
    resampling = _resampling(distances, own)
    agreeing = labels[cloud.neighbors] == labels[:, None]
    confidence = np.bincount(labels, agreeing.mean(1)) / np.bincount(labels)

    step = clouds.reduction(prepared)
    features = clouds.features(source, prepared, cloud.rows[rows], step)
    names = preprocess.feature_names(prepared, source.feature_names, step)
    sizes, sums, spread = member.sum(1, keepdims=True), member @ features, np.sqrt(variances(features))
    shifts = sums / sizes - (sums.sum(0) - sums) / (len(rows) - sizes)
    differences = shifts / np.where(spread > 0, spread, np.inf)
    dominant = int((sizes * shifts**2).sum(0).argmax())
    variants = (
        _variants(prepared, features, spread, dominant, names[dominant], points, own, len(rows) < len(labels))
        if of == "supported"
        else []
    )
    description = Description(
        of=of,
        rows_sampled=len(rows),
        silhouette=short(silhouette),
        within_distance=short(within * cloud.unit),
        between_distance=short(between * cloud.unit),
        probe_accuracy=short(_probe(points, member)),
        mixture_gain=short(_mixture_gain(points, member)),
        community_agreement=short(partitions.adjusted_rand(labels, found)),
        resampling=short(resampling.mean()),
        confidence=short(agreeing.mean()),
        crossing_share={k: short(1 - agreeing[:, :k].mean()) for k in CROSSING_K},
        variants=variants,
    )
    top = [
        [Feature(name=brief(names[j]), difference=short(row[j])) for j in np.argsort(-np.abs(row))[:FEATURES]]
        for row in differences
    ]
    return Portrait(description, list(map(short, confidence)), list(map(short, resampling)), top)


def short(value: float | np.floating[Any]) -> float:
    return float(f"{value:.3g}")


def brief(name: str) -> str:
    """A user's name for something, cut so that the record stays small."""
    return name if len(name) <= 60 else f"{name[:35]}…{name[-24:]}"


def _distances(distances: Floats, member: Floats) -> tuple[float, float, float]:
    """The silhouette (Rousseeuw 1987), and the mean distances within and between groups."""
    sums, sizes = member @ distances, member.sum(1, keepdims=True)
    inside = (sums / (sizes - 1) * member).sum(0)
    outside = np.where(member > 0, np.inf, sums / sizes).min(0)
    silhouette = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)
    within, pairs = (sums * member).sum(), (sizes**2).sum()
    return (
        silhouette.mean(),
        within / (pairs - sizes.sum()),
        (sums.sum() - within) / (sizes.sum() ** 2 - pairs),
    )


def _gaussians(points: Floats, member: Floats, others: Floats) -> Floats:
    """Log density, less a constant, of `others` under a Gaussian for each group, with one covariance."""
    means = member @ points / member.sum(1, keepdims=True)
    residuals = points - member.T @ means
    covariance = residuals.T @ residuals / len(points)
    covariance += (1e-6 * np.trace(covariance) / len(covariance) + 1e-30) * np.eye(len(covariance))
    whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return np.asarray(
        np.log(np.diag(whitener)).sum() - squared_distances(means @ whitener, others @ whitener) / 2
    )


def _probe(points: Floats, member: Floats) -> float:
    own = member.argmax(0)
    fold = np.empty(len(own), int)
    fold[np.argsort(own, kind="stable")] = np.arange(len(own)) % FOLDS
    right = np.empty(len(own))
    for held in fold == np.arange(FOLDS)[:, None]:
        right[held] = _gaussians(points[~held], member[:, ~held], points[held]).argmax(0) == own[held]
    return float(np.mean(member @ right / member.sum(1)))


def _mixture_gain(points: Floats, member: Floats) -> float:
    n, d = points.shape
    mixed = logsumexp(_gaussians(points, member, points) + np.log(member.mean(1, keepdims=True)), axis=0)
    single = _gaussians(points, np.ones((1, n)), points)
    return float(2 * (mixed.mean() - single.mean()) - (len(member) - 1) * (d + 1) * np.log(n) / n)


def _resampling(distances: Floats, own: Ints) -> Floats:
    """Communities are found afresh in each bootstrap sample, and each goes to the group with most of its rows."""
    n, random = len(own), np.random.default_rng(0)
    k = min(clouds.K, n - 1)
    near = np.sort(np.argpartition(distances + np.diag(np.full(n, np.inf)), k - 1)[:, :k])
    total = np.zeros(partitions.count(own))
    for _ in range(RESAMPLES):
        drawn = random.integers(n, size=n)
        found = communities(near, np.bincount(drawn, minlength=n).astype(float))[drawn]
        again = partitions.contingency(found, own[drawn]).argmax(1)[found]
        both = np.bincount(again[again == own[drawn]], minlength=len(total))
        either = np.bincount(np.r_[again, own[drawn]], minlength=len(total)) - both
        total += both / np.maximum(either, 1)
    return total / RESAMPLES


def _variants(
    prepared: Prepared,
    features: Matrix,
    spread: Floats,
    dominant: int,
    name: str,
    points: Floats,
    own: Ints,
    sampled: bool,
) -> list[Variant]:
    """A sample shows fewer boundaries than all the rows do, so it is its own yardstick."""

    def supported(weights: Floats) -> int:
        kept = np.flatnonzero(weights)
        values = features[:, kept] * weights[kept]
        values = values if isinstance(values, np.ndarray) else sparse.csr_array(values)
        cloud = clouds.of_values(_narrowed(values, points), prepared.space.metric, np.arange(len(own)), [])
        labels = partitions.by_size(own[cloud.rows], 5)
        return merge(cloud, cloud.completed(labels)).count if labels.max() > 0 else 1

    varying = spread > 1e-6 * np.median(spread[spread > 0])
    if np.count_nonzero(varying) < 2:
        return []
    if np.ptp(np.log(np.quantile(spread[varying], [0.1, 0.9]))) > 0.3:
        change, scale = "with features standardised", spread
    else:
        change = "with features scaled to their range"
        scale = dense(features.max(axis=0)).ravel() - dense(features.min(axis=0)).ravel()
    counts = {
        change: supported(1 / np.where(varying, scale, np.inf)),
        f"without the dominant feature, “{brief(name)}”": supported(
            1.0 * (np.arange(len(spread)) != dominant)
        ),
    }
    needed = partitions.count(own)
    if min(counts.values()) < needed and sampled:
        needed = supported(np.ones(len(spread)))
    return [
        Variant(change=c, groups_supported=k, survives=k >= needed) for c, k in counts.items() if needed > 1
    ]


def _narrowed(values: Matrix, scores: Floats) -> Matrix:
    """Wide values' leading components, by power iteration from the known ones: far cheaper than a new PCA."""
    if values.shape[1] <= MAX_DIMENSIONS:
        return values
    for _ in range(2):
        scores = values @ np.linalg.qr(values.T @ (scores - scores.mean(0)))[0]
    return scores - scores.mean(0)
