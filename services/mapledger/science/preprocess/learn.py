"""What each column-wise step learns from the data. `transform` needs nothing else."""

import numpy as np

from mapledger import matrices
from mapledger.errors import Invalid
from mapledger.planning import data_faults as faults
from mapledger.planning.preprocess import COMPONENTS
from mapledger.schemas import preprocess as ops
from mapledger.schemas.base import Finding
from mapledger.science import pca
from mapledger.science.preprocess import statistics
from mapledger.science.preprocess.frame import Frame, Learned
from mapledger.science.space import Floats
from mapledger.wording import count, quoted

DISPERSION_BINS = 20


def learn(step: ops.ColumnStep, frame: Frame) -> Learned:
    match step:
        case ops.SelectColumns():
            faults.check_names(step.columns, frame.names, step.op, "feature")
            named = set(step.columns)
            columns = np.flatnonzero([(name in named) != step.exclude for name in frame.names])
            if not len(columns):
                raise faults.no_columns()
            return Learned(
                f"kept {len(columns):,} of {count(len(frame.names), 'feature')}", {"columns": columns}
            )
        case ops.Impute():
            return _impute(step, frame)
        case ops.Standardize() | ops.RobustScale():
            return _scale(step, frame)
        case ops.Log1p():
            return Learned("took log(1 + x)")
        case ops.Arcsinh():
            return Learned(f"took arcsinh(x / {step.cofactor:g})")
        case ops.NormalizeTotal():
            total = step.target_sum or float(np.median(statistics.row_sums(frame.matrix)))
            return Learned(
                f"scaled each row to a sum of {total:g}", {"total": np.array(total)}, {"target_sum": total}
            )
        case ops.NormalizeL2():
            return Learned("scaled each row to length 1")
        case ops.HighlyVariable():
            return _highly_variable(step, frame)
        case ops.Pca():
            return _pca(step, frame)


def _impute(step: ops.Impute, frame: Frame) -> Learned:
    """Every column gets a value, since new rows may lack others than these do."""
    n, d = frame.matrix.shape
    fill = np.zeros(d)
    columns = np.arange(0 if step.strategy == "zero" else d)
    if not isinstance(frame.matrix, np.ndarray):
        # Other columns are mostly zeros, or empty.
        held = matrices.per_column(frame.matrix)[columns]
        columns = columns[held >= (n / 2 if step.strategy == "median" else 1)]
    for column, values in zip(columns, statistics.column_values(frame.matrix, columns), strict=True):
        present = values[np.isfinite(values)]
        if not len(present):
            raise Invalid(
                f"column {quoted(frame.names[column])} has no value to impute from; leave it out with select_columns",
                "missing_values",
                "preprocess",
            )
        fill[column] = np.median(present) if step.strategy == "median" else present.mean()
    missing = frame.missing()
    source = "zero" if step.strategy == "zero" else f"the column's {step.strategy}"
    summary = f"filled {count(missing.count if missing else 0, 'missing value')} with {source}"
    if not missing:
        return Learned(summary, {"fill": fill})
    finding = Finding(
        code="missing_values",
        message=(
            f"Preprocessing {summary}, in {missing.rows:,} of {count(n, 'row')}. "
            "Rows that lack the same values look more alike than they are."
        ),
        severity="warning" if missing.rows >= 0.01 * n else "note",
        details=missing.model_dump(),
    )
    return Learned(summary, {"fill": fill}, findings=[finding])


def _scale(step: ops.Standardize | ops.RobustScale, frame: Frame) -> Learned:
    constant = statistics.constant(frame.matrix)
    matrix, aside = statistics.without_wild(frame.matrix, per_spread=True)
    centre, variance = statistics.moments(matrix)
    spread = np.sqrt(variance)
    if isinstance(step, ops.Standardize):
        summary = "standardised each feature" + aside
    else:
        summary = "scaled each feature by its median and interquartile range"
        columns = np.arange(len(centre))
        if not isinstance(matrix, np.ndarray):
            columns = columns[matrices.per_column(matrix) >= matrix.shape[0] // 4]
        for column, values in zip(columns, statistics.column_values(frame.matrix, columns), strict=True):
            low, centre[column], high = np.quantile(values, [0.25, 0.5, 0.75])
            # A column that is mostly one value keeps its standard deviation.
            if high - low > 1e-6 * spread[column]:
                spread[column] = high - low
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=~constant & (spread > 0))
    state = {"factor": factor}
    if matrices.is_sparse(matrix):
        summary += ", without centring"
    else:
        state["centre"] = centre
    return Learned(summary, state, findings=matrices.constant_finding(constant, frame.names))


def _highly_variable(step: ops.HighlyVariable, frame: Frame) -> Learned:
    matrix = frame.matrix
    if frame.logged:
        matrix = matrices.with_values(matrix, np.expm1(matrices.stored(matrix)))
    mean, variance = statistics.moments(matrix)
    if matrices.stored(matrix).min(initial=0) < 0:
        score, measure = variance, "variance"
    else:
        score, measure = _dispersion(mean, variance), "dispersion for their mean"
    columns = np.sort(np.argsort(-score, kind="stable")[: step.n_features])
    return Learned(
        f"kept the {len(columns):,} of {len(score):,} features of highest {measure}", {"columns": columns}
    )


def _dispersion(mean: Floats, variance: Floats) -> Floats:
    """log(variance / mean) as a z-score among features of like mean, as in Seurat (Satija et al. 2015)."""
    score = np.full(len(mean), -np.inf)
    varying = np.flatnonzero(variance > 0)
    if not len(varying):
        return score
    level, dispersion = np.log1p(mean[varying]), np.log(variance[varying] / mean[varying])
    bins = np.digitize(level, np.linspace(level.min(), level.max(), DISPERSION_BINS + 1)[1:-1])
    for members in (bins == index for index in np.unique(bins)):
        values = dispersion[members]
        score[varying[members]] = (values - values.mean()) / values.std(ddof=1) if np.ptp(values) else 1
    return score


def _pca(step: ops.Pca, frame: Frame) -> Learned:
    matrix, aside = statistics.without_wild(frame.matrix, per_spread=False)
    components = pca.fit(matrix, step.n_components or COMPONENTS)
    n, k = matrix.shape[0], len(components.axes)
    total = statistics.moments(matrix)[1].sum() * n / max(n - 1, 1)
    share = min(1.0, float(components.explained_variance.sum() / total)) if total else 1.0
    return Learned(
        f"projected on {count(k, 'principal component')} that hold {share:.1%} of the variance{aside}",
        {
            "mean": components.mean,
            "axes": components.axes,
            "explained_variance": components.explained_variance,
        },
        {"n_components": k, "explained_variance_ratio": round(share, 6), "solver": components.solver},
    )
