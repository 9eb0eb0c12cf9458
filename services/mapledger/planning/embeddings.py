"""From a request to the maps to make, with every default resolved. No engine is loaded here."""

import math
from collections.abc import Iterator
from itertools import cycle, product
from typing import Any

from mapledger.errors import Invalid
from mapledger.planning.data_faults import MIN_ROWS
from mapledger.schemas.base import Values
from mapledger.schemas.embeddings import EmbeddingSpec, Method, PcaSpec, Setting, TsneSpec, UmapSpec

PERPLEXITY = 30
N_NEIGHBORS = 15
NEIGHBORS_PER_PERPLEXITY = 3
LARGE = 100_000
"""Rows above which Kobak & Berens (2019) advise exaggeration, and wide neighbourhoods cost gigabytes."""
STOCK_FFT_ROWS = 10_000
"""Where openTSNE changes from Barnes–Hut to interpolation."""

SPECS: dict[Method, type[TsneSpec | UmapSpec | PcaSpec]] = {
    "tsne": TsneSpec,
    "umap": UmapSpec,
    "pca": PcaSpec,
}

SWITCHES = {
    "late_exaggeration": ("late_exaggeration_iter", "late_learning_rate"),
    "densmap": ("dens_lambda", "dens_frac"),
    "supervised": ("target_weight",),
}
"""Parameters, and those that play a part only beside them."""

Draft = dict[str, Any]


def expand(
    embeddings: list[EmbeddingSpec] | None, seeds: list[int] | None, rows: int, dimensions: int, limit: int
) -> list[Setting]:
    """Settings × seeds, in order: a spec's later parameters vary faster, and the seed fastest."""
    _require_rows(rows)
    if embeddings is None:
        study = list(_standard_study(seeds, rows))
        _require_within(len(study), limit)
        return study
    seeds = seeds or [0]
    sweeps = [(spec.method, _choices(spec)) for spec in embeddings]
    _require_within(len(seeds) * sum(math.prod(map(len, sweep.values())) for _, sweep in sweeps), limit)
    return [
        Setting(method=method, seed=seed, requested=dict(zip(sweep, values, strict=True)))
        for method, sweep in sweeps
        for values in product(*sweep.values())
        for seed in seeds
    ]


def resized_study(planned: list[Setting], seeds: list[int] | None, rows: int) -> list[Setting]:
    """The standard study for the rows that preprocessing really left, with as many maps of each method."""
    fitting = list(_standard_study(seeds, rows))
    supply = {method: cycle([one for one in fitting if one.method == method]) for method in SPECS}
    return [next(supply[setting.method]) for setting in planned]


def resolve(setting: Setting, rows: int, dimensions: int, metric: str) -> Values:
    """Every value that shapes the map. A parameter that plays no part in it is left out."""
    _require_rows(rows)
    draft = _with_defaults(setting)
    if setting.method == "tsne":
        _resolve_tsne(draft, rows)
    elif setting.method == "umap":
        _resolve_umap(draft, rows)
    else:
        _check_pca(draft, rows, rows if metric == "precomputed" else dimensions)
    idle = {name for switch, names in SWITCHES.items() if not draft.get(switch) for name in names}
    return {name: value for name, value in draft.items() if value is not None and name not in idle}


def pinned(method: Method, parameters: Values) -> Values:
    """A run's parameters as a request that gives the same map, whatever the defaults have since become."""
    derived = {"init"} if "init_run" in parameters else set()
    return {
        name: parameters[name] for name in SPECS[method].model_fields if name in parameters.keys() - derived
    }


def neighbors_needed(setting: Setting, rows: int) -> int:
    """The width of the neighbour graph that the map is made from, not counting a row itself."""
    if setting.method == "pca":
        return 0
    wanted = _scale(setting, rows)
    wanted = NEIGHBORS_PER_PERPLEXITY * wanted if setting.method == "tsne" else wanted - 1
    return min(rows - 1, round(wanted))


def recommended(settings: list[Setting], rows: int = LARGE) -> int:
    """The index of the setting nearest to common practice for that many rows; the first of equals."""

    def oddness(setting: Setting) -> tuple[bool, bool, float, int, bool]:
        plain = setting.model_copy(update={"requested": {}})
        used, usual = _with_defaults(setting), _with_defaults(plain)
        usual |= {"init": "pca" if setting.method == "tsne" else "recursive"}
        changed = [name for name in setting.requested if used[name] != usual[name]]
        return (
            setting.method == "pca",
            "supervised" in changed or "n_components" in changed,
            abs(math.log(_scale(setting, rows) / _scale(plain, rows))),
            len(set(changed) - {"perplexity", "n_neighbors"}),
            setting.method != "tsne",
        )

    return min(range(len(settings)), key=lambda index: oddness(settings[index]))


def start_run(setting: Setting) -> str | None:
    """The id of the earlier run that the map starts from."""
    run: str | None = _with_defaults(setting).get("init_run")
    return run


def supervised_by(setting: Setting) -> str | None:
    """The annotation that shapes the map."""
    annotation: str | None = _with_defaults(setting).get("supervised")
    return annotation


def estimate_bytes(setting: Setting, rows: int, dimensions: int) -> int:
    """Peak memory of the process that makes the map: libraries, the space, its graph and the map's state."""
    draft = _with_defaults(setting)
    per_edge = 96 if setting.method == "umap" else 64 if draft.get("engine") == "stock" else 40
    if draft.get("densmap"):
        per_edge += 300  # umap-learn keeps the edges' lengths in a dictionary.
    per_row = 8 * dimensions + per_edge * neighbors_needed(setting, rows) + 100 * int(draft["n_components"])
    return 600 * 2**20 + rows * per_row


def _choices(spec: EmbeddingSpec) -> dict[str, list[Any]]:
    given = spec.model_dump(exclude={"method"}, exclude_unset=True, exclude_none=True)
    choices = {name: value if isinstance(value, list) else [value] for name, value in given.items()}
    if "multiscale" in given and not isinstance(given["multiscale"][0], list):
        choices["multiscale"] = [given["multiscale"]]
    changed = spec.model_dump(exclude_defaults=True)
    for switch, names in SWITCHES.items():
        if (idle := changed.keys() & set(names)) and not any(choices.get(switch, [])):
            name = min(idle)
            raise Invalid(f"{name} has no effect without {switch}; set that too, or leave it out", field=name)
    return choices


def _standard_study(seeds: list[int] | None, rows: int) -> Iterator[Setting]:
    """Each scale twice, differing in all that should not matter: seed, and start or `min_dist`."""
    first, second = (seeds, seeds) if seeds else ([0], [1])
    widest = 100 if rows <= LARGE else 50
    for perplexity in _three_scales(10, _default_perplexity(rows), widest, 1, (rows - 1) / 3):
        for init, chosen in (("pca", first), ("random", second)):
            for seed in chosen:
                yield Setting(method="tsne", seed=seed, requested={"perplexity": perplexity, "init": init})
    for size in _three_scales(5, min(N_NEIGHBORS, rows - 1), 50, 2, rows - 1):
        for min_dist, chosen in ((0.1, first), (0.5, second)):
            requested: Values = {"n_neighbors": int(size), "min_dist": min_dist}
            for seed in chosen:
                yield Setting(method="umap", seed=seed, requested=requested)
    yield Setting(method="pca", seed=first[0], requested={})


def _three_scales(small: int, usual: float, large: int, least: int, most: float) -> list[float]:
    """The usual scale and one on each side; both below it where the data has no room above."""
    third = min(large, int(most)) if most >= 1.5 * usual else round(2 * usual / 3)
    return sorted({max(least, scale) for scale in (min(small, round(usual / 3)), usual, third)})


def _with_defaults(setting: Setting) -> Draft:
    fields = SPECS[setting.method].model_fields
    return {name: field.default for name, field in fields.items() if name != "method"} | setting.requested


def _default_perplexity(rows: int) -> float:
    return min(PERPLEXITY, (rows - 1) // NEIGHBORS_PER_PERPLEXITY)


def _scale(setting: Setting, rows: int) -> float:
    """The largest perplexity, or `n_neighbors`."""
    draft = _with_defaults(setting)
    if setting.method == "tsne":
        return float(max(draft["multiscale"] or [draft["perplexity"] or _default_perplexity(rows)]))
    return float(draft.get("n_neighbors") or min(N_NEIGHBORS, rows - 1))


def _fill(draft: Draft, **defaults: Any) -> None:
    draft |= {name: value for name, value in defaults.items() if draft[name] is None}


def _resolve_tsne(draft: Draft, rows: int) -> None:
    _resolve_start(draft, "pca")
    _require_one_of(draft, "perplexity", "multiscale")
    if not draft["multiscale"]:
        _fill(draft, perplexity=_default_perplexity(rows))
    largest = max(draft["multiscale"] or [draft["perplexity"]])
    if largest > rows - 1:
        raise Invalid(
            f"perplexity {largest:g} needs at least {math.ceil(largest) + 1} rows and this dataset has "
            f"{rows}; use 1 to {rows - 1} (up to {(rows - 1) // NEIGHBORS_PER_PERPLEXITY} is usual)",
            field="multiscale" if draft["multiscale"] else "perplexity",
        )

    automatic, flat = draft["schedule"] == "opt_sne", draft["n_components"] == 2
    _fill(
        draft,
        early_exaggeration_iter=1000 if automatic else 250,
        n_iter=3000 if automatic else 500,
        exaggeration=round(4 ** min(1, max(0, math.log10(rows / LARGE))), 1),
    )
    _resolve_engine(draft)
    if draft["engine"] == "stock":
        draft["negative_gradient_method"] = "fft" if flat and rows >= STOCK_FFT_ROWS else "bh"

    asked, draft["learning_rate"] = draft["learning_rate"], None
    for rate, factor in (
        ("early_learning_rate", draft["early_exaggeration"]),
        ("learning_rate", draft["early_exaggeration" if automatic else "exaggeration"]),
        ("late_learning_rate", draft["late_exaggeration"]),
    ):
        if factor and not draft[rate]:
            draft[rate] = rows / factor if asked == "auto" else asked


def _resolve_umap(draft: Draft, rows: int) -> None:
    _resolve_start(draft, "recursive")
    epochs = (500 if rows <= 10_000 else 200) + (200 if draft["densmap"] else 0)
    _fill(draft, n_neighbors=min(N_NEIGHBORS, rows - 1), n_epochs=epochs)
    _resolve_engine(draft)
    for name, spare in (("n_neighbors", 1), ("n_components", 2)):
        if draft[name] > rows - spare:
            raise Invalid(
                f"{name} {draft[name]} needs at least {draft[name] + spare} rows and this dataset has "
                f"{rows}; use 2 to {rows - spare}",
                field=name,
            )
    if draft["min_dist"] > draft["spread"]:
        raise Invalid(
            f"min_dist {draft['min_dist']:g} is above spread {draft['spread']:g}; "
            f"use 0 to {draft['spread']:g}, or a larger spread",
            field="min_dist",
        )
    # umap-learn's default for these is about to change, so the record spells them out.
    draft |= {"compatibility_layout": False, "optimizer": "adam"}


def _check_pca(draft: Draft, rows: int, dimensions: int) -> None:
    most = max(2, min(rows - 1, dimensions))
    if draft["n_components"] > most:
        raise Invalid(
            f"n_components {draft['n_components']} is more than {rows} rows of {dimensions} columns span; "
            f"use 2 to {most}",
            field="n_components",
        )


def _resolve_engine(draft: Draft) -> None:
    plain = draft["n_components"] == 2 and not draft.get("densmap")
    _fill(draft, engine="accelerated" if plain else "stock")
    if draft["engine"] == "accelerated" and not plain:
        message = "engine 'accelerated' makes 2-D maps only, and no densMAP; use 'stock' or leave it out"
        raise Invalid(message, field="engine")


def _resolve_start(draft: Draft, default: str) -> None:
    _require_one_of(draft, "init", "init_run")
    _fill(draft, init="run" if draft["init_run"] else default)


def _require_one_of(draft: Draft, usual: str, other: str) -> None:
    if draft[usual] and draft[other]:
        raise Invalid(f"{other} takes the place of {usual}; give one of the two", field=other)


def _require_rows(rows: int) -> None:
    if rows < MIN_ROWS:
        raise Invalid(
            f"a map needs at least {MIN_ROWS} distinct rows and this dataset has {rows}; upload more rows",
            field="dataset",
        )


def _require_within(runs: int, limit: int) -> None:
    if runs > limit:
        raise Invalid(
            f"these settings and seeds make {runs:,} runs and a job may hold {limit:,}; "
            "sweep fewer values, or split the job",
            field="embeddings",
        )
