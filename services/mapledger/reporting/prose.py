"""The caption, the caveats and the methods paragraph."""

from collections import defaultdict

from mapledger.reporting import wording
from mapledger.reporting.citation import WORKS
from mapledger.reporting.stamp import naming
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import Figure, FigureLayout
from mapledger.schemas.report import Reference, Search, StabilityReport, Validation
from mapledger.schemas.runs import Run

_LAYOUTS: dict[FigureLayout, str] = {
    "map": "",
    "beside_pca": "The PCA map of the same data stands beside it.",
    "sweep": "It has the dark frame among the job's maps, which are aligned to it.",
    "diagnostics": "The other panels show its fidelity by row, by scale, and beside PCA and chance.",
    "boundaries": "The histograms count rows across each boundary in the original space.",
}
_SAID_OTHERWISE = ("saw_labels", "declared_recipe", "missing_values")
"""The first two are among a map's marks. The last asks for a step, which the job has since taken."""
_GEOMETRY = "Distances between islands, their sizes and the axes should not be interpreted."
_PROJECTION = "PCA keeps the directions of most variance, so rows that overlap here may be far apart."


def representation(dataset: Dataset, kept: int | None = None) -> str:
    """`kept` is how many rows preprocessing left."""
    kind, rows = dataset.options.representation, wording.count(dataset.rows, "row")
    if kept is not None and kept < dataset.rows:
        rows = f"{kept:,} of {rows}"
    if kind == "distances":
        return f"distances between {rows}"
    shape = f"{rows} × {wording.count(dataset.features, 'feature')}"
    return f"{shape} ({kind})" if kind else shape


def _steps(run: Run) -> str:
    return "; ".join(step.summary.rstrip(".") for step in run.recipe.preprocessing) or "none"


def _geometry(run: Run) -> str:
    return _PROJECTION if wording.is_linear(run) else _GEOMETRY


def _fidelity(run: Run) -> str:
    """As in “trustworthiness 0.993 and KNN 0.587 at k = 10; CPD 0.518”."""
    by_k: defaultdict[int | None, list[str]] = defaultdict(list)
    for name in wording.HEADLINE_MEASURES:
        for score in wording.scores(run.metrics, [name]):
            by_k[run.metrics[name].k].append(score)
    parts = [wording.series(scores) + (f" at k = {k}" if k else "") for k, scores in by_k.items()]
    return "; ".join(parts) or "undefined for so few rows"


def _mapped(run: Run, dataset: Dataset) -> str:
    rows = run.recipe.preprocessing[-1].rows if run.recipe.preprocessing else dataset.rows
    return representation(dataset, rows)


def _made_by(run: Run) -> str:
    return ", ".join([wording.software(run.engine), *wording.setting(run)])


def caption(
    figure: Figure, run: Run, dataset: Dataset, search: Search, validation: Validation, dimensions: int
) -> str:
    colored = f", coloured by {figure.color_by}" if figure.color_by else ""
    if figure.layout == "boundaries" and not colored:
        colored = ", coloured by supported group"
    name = wording.map_name(run)
    empty = figure.layout == "boundaries" and not any(pair.profile for pair in validation.pairs)
    sentences = [
        wording.sentence(figure.title),
        f"{name} ({_made_by(run)}) of {_mapped(run, dataset)}{colored}.",
        f"Dimensions 1 and 2 of {dimensions} are shown." if dimensions != 2 else "",
        "" if empty else _LAYOUTS[figure.layout],
        f"Preprocessing: {_steps(run)}. Metric: {wording.distance_name(run.recipe.metric)}.",
        f"Fidelity: {_fidelity(run)}.",
        f"It is one of {search.attempts:,} maps attempted on this data." if search.attempts > 1 else "",
        *wording.marks(run),
        validation.statement,
        _geometry(run),
        f"Record: {naming(figure.id)}.",
    ]
    return " ".join(filter(None, sentences))


def caveats(
    run: Run, findings: list[Finding], search: Search, stability: StabilityReport, validation: Validation
) -> list[str]:
    """What is special to this figure comes before what holds for every map."""
    said = wording.marks(run)
    said += [
        item.message for item in findings if item.severity == "warning" and item.code not in _SAID_OTHERWISE
    ]
    said += [
        f"Some values were not measured: preprocessing {wording.sentence(step.summary)}"
        for step in run.recipe.preprocessing
        if step.op == "impute" and any(item.code == "missing_values" for item in findings)
    ]
    said += [explanation.summary for explanation in validation.explanations]
    if stability.verdict == "parameter_sensitive":
        said.append("The islands change with the settings, so do not count them from this picture.")
    if search.maps > 1:
        said.append(f"This map was chosen from {search.maps:,} that were made of this data.")
    knn = run.metrics.get("knn")
    if knn and knn.value is not None and knn.pca is not None and knn.value < knn.pca - 0.01:
        own, linear = wording.score(knn.value), wording.score(knn.pca)
        said.append(f"This map keeps fewer neighbours than PCA does ({own} against {linear}).")
    if not validation.consistent:
        said.append("Islands on a map are a hypothesis: the picture alone is no evidence that groups exist.")
    return list(dict.fromkeys([*said, _geometry(run)]))


def methods(
    run: Run, dataset: Dataset, search: Search, stability: StabilityReport, validation: Validation
) -> tuple[str, list[Reference]]:
    cited: list[Reference] = []

    def cite(*names: str) -> str:
        works = [WORKS[name] for name in names if name in WORKS]
        cited.extend(works)
        return f" ({'; '.join(f'{work.authors}, {work.year}' for work in works)})" if works else ""

    name = wording.method_name(run.method, run.parameters)
    sources = cite(run.method, "densmap" if run.parameters.get("densmap") else "")
    library = wording.software(run.engine)
    library += cite("opentsne" if run.engine.library.lower() == "opentsne" else "")
    seed = None if wording.is_linear(run) else run.seed
    parameters = wording.all_parameters(run.method, {**run.parameters, "seed": seed})
    verb = "were, by the author's account, embedded" if run.origin == "declared" else "were embedded"
    sentences = [
        f"The data were {representation(dataset)}. Preprocessing: {_steps(run)}.",
        f"The rows {verb} with {name}{sources} in {library}, using {wording.distance_name(run.recipe.metric)}"
        + (f" and these parameters: {parameters}." if parameters else "."),
    ]
    own = [stage for stage, code in run.engine.parts.items() if code.startswith("mapledger")]
    if own and run.engine.library != "mapledger":
        sentences.append(
            f"In place of the library's, mapledger's own code computed the {wording.series(own)}."
        )
    if run.origin == "observed" and not wording.is_linear(run) and run.recipe.neighbors:
        sentences.append(f"Neighbours were found by {wording.neighbor_search(run.recipe.neighbors)}.")
    sentences += [
        f"Fidelity was measured by trustworthiness and continuity{cite('trustworthiness')}, and by the share",
        f"of nearest neighbours kept, KNN, and the rank correlation of distances, CPD{cite('knn')}:",
        f"{_fidelity(run)}.",
        search.summary,
        _stability(stability),
        *wording.marks(run),
        "Groups were tested for a thinning of the data between them, in the space that was embedded."
        if validation.verdict in ("separated", "not_shown")
        else "",
        validation.statement,
        f"The analysis was recorded by mapledger {run.environment.mapledger} as run {run.id}.",
    ]
    return " ".join(filter(None, sentences)), cited


def _stability(stability: StabilityReport) -> str:
    if stability.verdict == "not_examined" or stability.sweep is None:
        return "Stability across settings was not examined."
    outcome = "agreed" if stability.verdict == "stable" else "did not agree"
    return f"The islands of {stability.sweep.maps:,} maps, from {stability.sweep.settings:,} settings, {outcome}."
