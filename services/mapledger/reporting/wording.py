"""Phrases that images, captions and reports share, so that they cannot disagree."""

import json
from collections.abc import Iterable, Mapping, Sequence

from pydantic import JsonValue

from mapledger.planning.measures import MEASURES, about
from mapledger.schemas.embeddings import Engine
from mapledger.schemas.evidence import Feature
from mapledger.schemas.figures import Attempt
from mapledger.schemas.measures import Measure, NeighborSearch
from mapledger.schemas.runs import Run
from mapledger.wording import METHOD_NAMES
from mapledger.wording import count as count

_METHODS = METHOD_NAMES | {"unknown": "an unstated method"}
_MEASURES = {"knn": "KNN", "cpd": "CPD", "knc": "KNC"}
_STARTS = {"pca": "PCA start", "run": "started from an earlier run"}
_DISTANCES = {"euclidean": "Euclidean", "manhattan": "Manhattan", "jaccard": "Jaccard", "hamming": "Hamming"}
_LEADING = {"tsne": ("perplexity",), "umap": ("n_neighbors", "min_dist")}
HEADLINE_MEASURES = ("trustworthiness", "continuity", "knn", "cpd")


def method_name(method: str, parameters: Mapping[str, JsonValue]) -> str:
    return "densMAP" if parameters.get("densmap") else _METHODS.get(method, method)


def map_name(run: Run) -> str:
    return "Map" if run.method == "unknown" else f"{method_name(run.method, run.parameters)} map"


def software(engine: Engine) -> str:
    """An imported map need not say what made it."""
    stated = [word for word in (engine.library, engine.version) if word != "unknown"]
    return " ".join(stated) if engine.library in stated else "unstated software"


def measure_name(name: str) -> str:
    return _MEASURES.get(name, name)


def measure_title(key: str, measure: Measure) -> str:
    return about(key).title + (f", k = {measure.k}" if measure.k else "")


def in_order(keys: Iterable[str]) -> list[str]:
    """Canonical JSON sorts a record's measures by name; readers want the local ones first."""
    order = list(MEASURES.values())
    return sorted(keys, key=lambda key: (order.index(about(key)), len(key), key))


def distance_name(metric: str) -> str:
    return (
        "distances as uploaded" if metric == "precomputed" else f"{_DISTANCES.get(metric, metric)} distance"
    )


def neighbor_search(search: NeighborSearch) -> str:
    if search.exact:
        return "exact search"
    return f"approximate search ({search.method}, measured recall {search.recall:.3f})"


def value(item: object) -> str:
    match item:
        case str():
            return item
        case float():
            return f"{item:.6g}"
        case list():
            return "[" + ", ".join(map(value, item)) + "]"
    return json.dumps(item, ensure_ascii=False)


def score(number: float | None) -> str:
    if number is None:
        return "–"
    return (f"{number:.3f}" if abs(number) < 100 else f"{number:,.0f}").replace("-", "−")


def distinction(feature: Feature) -> str:
    return f"{feature.name} ({'+' if feature.difference > 0 else '−'}{abs(feature.difference):.1f} SD)"


def ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number:,}{ending}"


def series(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def start_name(used: str) -> str:
    return _STARTS.get(used, f"{used} start")


def sentence(text: str) -> str:
    """Ends with a full stop. The first letter stays, since it may begin a column's name."""
    return text if text.endswith((".", "?", "!")) else f"{text}."


def pairs(parameters: Mapping[str, JsonValue]) -> list[str]:
    return [f"{name} {value(item)}" for name, item in parameters.items() if item is not None]


def start(run: Run | Attempt) -> str | None:
    """The initialisation really used; None for a method that has none."""
    used = run.parameters.get("init")
    return None if used is None else value(used)


def leading(method: str, parameters: Mapping[str, JsonValue]) -> tuple[str, ...]:
    """The parameters that every reader asks for."""
    return ("multiscale",) if parameters.get("multiscale") else _LEADING.get(method, ())


def all_parameters(method: str, parameters: Mapping[str, JsonValue]) -> str:
    return ", ".join(pairs(dict.fromkeys(leading(method, parameters)) | dict(parameters)))


def choices(run: Run | Attempt) -> list[str]:
    """The leading parameters, any others that the author chose, and the start."""
    names = (*leading(run.method, run.parameters), *run.requested)
    parts = pairs(
        {name: run.parameters.get(name) for name in names if name not in ("init", "init_run", "densmap")}
    )
    if used := start(run):
        parts.append(start_name(used))
    return parts


def setting(run: Run) -> list[str]:
    return choices(run) + ([] if run.seed is None or is_linear(run) else [f"seed {run.seed}"])


def is_linear(run: Run) -> bool:
    return run.method == "pca"


def scores(metrics: Mapping[str, Measure], names: Sequence[str] = HEADLINE_MEASURES) -> list[str]:
    known = [name for name in names if name in metrics and metrics[name].value is not None]
    return [f"{measure_name(name)} {score(metrics[name].value)}" for name in known]


def marks(run: Run) -> list[str]:
    """What must be said wherever the map is shown."""
    said = []
    if run.saw_labels:
        labels = series([f"“{name}”" for name in run.saw_labels])
        said.append(f"The labels in {labels} shaped this map, so it is no evidence that they separate.")
    if run.origin == "declared":
        said.append("This map was made elsewhere: its recipe is declared, not observed.")
    return said
