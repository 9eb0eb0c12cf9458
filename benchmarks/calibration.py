"""How often the evidence is right on data whose groups are known, beside the usual recipes.

    python -m benchmarks.calibration shapes --rows 800 --seeds 1000:1010
    python -m benchmarks.calibration causes --seeds 1000:1040
    python -m benchmarks.calibration kobak
    python -m benchmarks.calibration limits
    python -m benchmarks.calibration cost --rows 2000

The tests' constants were tuned on seeds below 1000, on the banana at seed 1001 and on duplicates at 3004.
"""

import argparse
import zlib
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks import calibration_causes as causes
from benchmarks import calibration_recipes as recipes
from benchmarks.calibration_shapes import GROUPS, LATER_GROUPS, LATER_NO_GROUPS, NO_GROUPS
from mapledger import examples
from mapledger.planning.embeddings import expand
from mapledger.schemas.embeddings import Setting
from mapledger.schemas.preprocess import Impute, Pca
from mapledger.science import preprocess
from mapledger.science.evidence import Map, audit_claim, audit_job
from mapledger.science.methods import embed
from mapledger.science.space import Labels, Source

SHAPES = {
    "tuned on": {name: (1, draw) for name, draw in NO_GROUPS.items()} | GROUPS,
    "added later": {name: (1, draw) for name, draw in LATER_NO_GROUPS.items()} | LATER_GROUPS,
}

LIMITS = [
    (1000, 1000, 3),
    (400, 400, 4),
    (1000, 1000, 4),
    (150, 150, 5),
    (800, 10, 10),
    (800, 20, 10),
    (800, 30, 10),
]


def generator(name, rows, seed):
    return np.random.default_rng([zlib.crc32(name.encode()), rows, seed])


def prepare(values, annotations=None):
    """The default preprocessing of a matrix in one unit, after imputing if that is needed."""
    values = np.asarray(values, float)
    source = Source(values, [f"f{j}" for j in range(values.shape[1])], pa.table(annotations or {}))
    steps = [Impute()] * bool(np.isnan(values).any()) + [Pca(n_components=50)] * (values.shape[1] > 50)
    return source, preprocess.fit(source, steps, "euclidean")


def make_maps(space, seed, study=False):
    """The standard study, or one map at the default settings: t-SNE for an even seed and UMAP for an odd one."""
    settings = [Setting(method=("tsne", "umap")[seed % 2], seed=seed, requested={})]
    if study:
        settings = expand(None, None, *space.values.shape, limit=100)
    layouts = [embed(space, setting) for setting in settings]
    return [
        Map(f"run {index}", setting.method, setting.seed, layout.parameters, layout.coordinates)
        for index, (setting, layout) in enumerate(zip(settings, layouts, strict=True))
    ]


def claimed(source, prepared, k, seed):
    """The audit of a k-means partition of the original space."""
    found = KMeans(k, n_init=3, random_state=seed).fit_predict(prepared.space.values)
    labels = Labels(prepared.expand(found, -1), tuple(map(str, range(k))))
    return audit_claim(source, prepared, labels, set()).audit


def trial(draw, groups, random, rows, seed, study):
    """The number of groups that each method gives for one set."""
    source, prepared = prepare(draw(random, rows))
    maps = make_maps(prepared.space, seed, study)
    evidence = audit_job(source, prepared, maps, set()).audit
    found = recipes.counts(prepared.space.values, [one.coordinates for one in maps if one.method != "pca"])
    found["The job's evidence"] = evidence.groups_supported
    if study:
        found["The job says “consistent evidence”"] = evidence.groups_supported if evidence.consistent else 1
    if groups == 1:
        claims = [claimed(source, prepared, k, seed) for k in (2, 3 + seed % 3, 6 + seed % 5)]
        most = max(evidence.groups_supported, *(claim.groups_supported for claim in claims))
        found["The job's evidence, or any of three k-means claims"] = most
    return found


def shapes(arguments):
    right, sets = defaultdict(Counter), Counter()
    for family, listed in SHAPES.items():
        for name, (groups, draw) in listed.items():
            column = f"{'False groups' if groups == 1 else 'Right k'}, {family}"
            if arguments.only not in f"{column}: {name}":
                continue
            for seed in arguments.seeds:
                random = generator(name, arguments.rows, seed)
                sets[column] += 1
                for method, count in trial(
                    draw, groups, random, arguments.rows, seed, arguments.study
                ).items():
                    right[method][column] += count > 1 if groups == 1 else count == groups
                    if method.startswith("The job") and count != groups:
                        print(f"{name}, seed {seed}: {count} for {groups}. {method}", flush=True)
    print(f"| {arguments.rows:,} rows |", " | ".join(sets), "|")
    for method, counts in right.items():
        print(f"| {method} |", " | ".join(f"{counts[c]}/{sets[c]}" * (c in counts) for c in sets), "|")


def planted(arguments):
    blamed = columns = 0
    for name, plant in causes.PLANTED.items():
        named = 0
        for seed in arguments.seeds:
            random = generator(name, arguments.rows, seed)
            case = plant(random, arguments.rows)
            shuffled = causes.shuffled(random, arguments.rows)
            source, prepared = prepare(case.values, case.annotations | shuffled)
            evidence = audit_job(source, prepared, make_maps(prepared.space, seed), set()).audit
            if case.is_named(evidence):
                named += 1
            else:
                print(f"{name}, seed {seed}: {evidence.summary}", flush=True)
            blamed += sum(found.name in shuffled for found in evidence.explanations)
            columns += len(shuffled)
        print(f"| {name} | {named}/{len(arguments.seeds)} |", flush=True)
    print(f"| A shuffled or id column blamed | {blamed}/{columns} |")


def kobak(arguments):
    sample = examples.generate("kobak_berens", 42)
    types = Labels.of(pa.chunked_array([sample.labels]))
    source, prepared = prepare(sample.values)
    for seed in arguments.seeds:
        maps = make_maps(prepared.space, seed, arguments.study)
        audited = audit_job(source, prepared, maps, set())
        agreement = recipes.adjusted_rand_score(types.codes, audited.groups.codes)
        print(f"Job, {maps[0].method}: adjusted Rand index {agreement:.3f}. {audited.audit.summary}")
    print("Claim:", audit_claim(source, prepared, types, set()).audit.summary)


def limits(arguments):
    """Two Gaussian groups in 10 dimensions, with no map, so that the graph alone proposes them."""
    for large, small, apart in LIMITS:
        found = 0
        for seed in arguments.seeds:
            values = generator("limits", large + small, seed).normal(size=(large + small, 10))
            values[large:, 0] += apart
            found += audit_job(*prepare(values), [], set()).audit.groups_supported == 2
        print(f"| {large:,} and {small:,} rows, {apart} SD apart | {found}/{len(arguments.seeds)} |")


def cost(arguments):
    from benchmarks.calibration_cost import report  # It starts a server, and the others need none.

    report(arguments.rows, arguments.data, arguments.study)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = {"shapes": shapes, "causes": planted, "kobak": kobak, "limits": limits, "cost": cost}
    parser.add_argument("command", choices=commands)
    parser.add_argument("--rows", type=int, default=800)
    parser.add_argument("--seeds", type=lambda text: range(*map(int, text.split(":"))), default="1000:1002")
    parser.add_argument("--study", action="store_true", help="make all the maps of the standard study")
    parser.add_argument("--only", default="", help="text in a shape's name or in its column's heading")
    parser.add_argument("--data", default="fashion", help="for cost: a set of benchmarks/data.py")
    arguments = parser.parse_args()
    with threadpool_limits(1, "blas"):
        commands[arguments.command](arguments)


if __name__ == "__main__":
    main()
