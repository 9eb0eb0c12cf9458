"""Times each preprocessing step beside scikit-learn or its plain definition, in CPU time on one thread."""

import time

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn import decomposition, impute, preprocessing
from sklearn.utils.sparsefuncs import mean_variance_axis
from threadpoolctl import threadpool_limits

from mapledger.schemas import preprocess as ops
from mapledger.science.preprocess import fit
from mapledger.science.space import Source


def most_dispersed(x):
    mean, variance = mean_variance_axis(x, 0)
    return x[:, np.argsort(variance / (mean + 1e-12))[-2000:]]


def single_cell(x):
    return decomposition.PCA(50).fit_transform(
        most_dispersed((preprocessing.normalize(x, "l1") * 1e4).log1p())
    )


DENSE = {
    "none": ([], np.copy),
    "impute": ([ops.Impute()], impute.SimpleImputer(strategy="median").fit_transform),
    "drop_incomplete": ([ops.DropIncomplete()], lambda x: x[np.isfinite(x).all(axis=1)]),
    "subsample": ([ops.Subsample(n=500)], lambda x: np.random.default_rng(0).choice(x, 500, replace=False)),
    "standardize": ([ops.Standardize()], preprocessing.StandardScaler().fit_transform),
    "robust_scale": ([ops.RobustScale()], preprocessing.RobustScaler().fit_transform),
    "arcsinh": ([ops.Arcsinh()], lambda x: np.arcsinh(x / 5)),
    "normalize_l2": ([ops.NormalizeL2()], preprocessing.normalize),
    "pca": ([ops.Pca(n_components=50)], decomposition.PCA(50).fit_transform),
}
SPARSE = {
    "none": ([], sparse.csr_array.copy),
    "log1p": ([ops.Log1p()], sparse.csr_array.log1p),
    "normalize_total": ([ops.NormalizeTotal()], lambda x: preprocessing.normalize(x, "l1")),
    "highly_variable": ([ops.HighlyVariable()], most_dispersed),
    "single_cell": (
        [ops.DropEmpty(), ops.NormalizeTotal(), ops.Log1p(), ops.HighlyVariable(), ops.Pca(n_components=50)],
        single_cell,
    ),
}


def cpu_seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def time_steps(measurements, counts, names):
    """mapledger's time is that of the whole preparation. The row `none` shows what is spent besides the step."""
    print("| Step | Matrix | Reference s | mapledger s |\n" + "|---" * 4 + "|")
    matrices = [(DENSE, measurements(rows, 200)) for rows in (1000, 100_000)]
    matrices += [(SPARSE, counts(rows)) for rows in (500, 20_000)]
    with threadpool_limits(1):
        for cases, matrix in matrices:
            rows, columns = matrix.shape
            source = Source(matrix, list(map(str, range(columns))), pa.table({}))
            for name, (steps, reference) in cases.items():
                if not names or name in names:
                    theirs, ours = (
                        cpu_seconds(reference, matrix),
                        cpu_seconds(fit, source, steps, "euclidean"),
                    )
                    shape = f"{rows:,} × {columns:,}{' sparse' * sparse.issparse(matrix)}"
                    print(f"| {name} | {shape} | {theirs:.3f} | {ours:.3f} |", flush=True)
