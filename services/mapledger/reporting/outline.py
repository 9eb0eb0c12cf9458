"""A report as sections of plain paragraphs, lists and tables, from which Markdown and HTML are set."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from mapledger.reporting import wording
from mapledger.schemas.figures import Attempt
from mapledger.schemas.report import ClaimReport, Report

MAX_ROWS = 60
_PAIRS = 10

_SCORES = ("trustworthiness", "knn", "cpd")
_STABLE = {
    "stable": "yes",
    "parameter_sensitive": "no: the islands change with the settings",
    "not_examined": "not examined",
}


@dataclass(frozen=True)
class Table:
    head: list[str]
    """Empty where the first cell of each row is its heading."""
    rows: list[list[str]]
    marked: int | None = None
    """The row that stands out."""


Block = str | list[str] | Table


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


def moment(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")


def byline(report: Report) -> str:
    by = f" by {report.author}" if report.author else ""
    return f"Figure {report.figure}, published {moment(report.published_at)}{by}."


def sections(report: Report) -> list[Section]:
    everything: dict[str, list[Block]] = {
        "Caption": [report.caption],
        "Reporting template": [_template(report)],
        "Caveats": [report.caveats],
        "Fidelity": [_fidelity(report)],
        "Settings examined": attempts(report.settings_examined, report.run),
        "Stability": _stability(report),
        "Validation outside the map": _validation(report),
        "Methods": [
            report.methods,
            [f"{w.authors} ({w.year}). {w.title}. {w.venue}. {w.url}" for w in report.references],
        ],
        "Record": [_record(report)],
    }
    return [
        Section(title, [block for block in blocks if (block.rows if isinstance(block, Table) else block)])
        for title, blocks in everything.items()
    ]


def _words(code: str) -> str:
    return code.replace("_", " ")


def _template(report: Report) -> Table:
    data, algorithm, validation = report.representation, report.algorithm, report.validation
    declared = algorithm.origin == "declared"
    absent = "not declared" if declared else "none"
    question = "none was declared"
    if asked := report.question:
        seen = (
            f", after {wording.count(asked.earlier_maps, 'map')} of this data" if asked.earlier_maps else ""
        )
        question = f"“{asked.text}” (declared {moment(asked.declared_at)}{seen})"
    elif report.author is None:
        question = "none by the publisher"
    rows = {
        "Question": question,
        "Input representation": ": ".join(filter(None, [data.summary, data.description])),
        "Preprocessing and scaling": "; ".join(step.summary for step in report.preprocessing) or "none",
        "Distance metric": wording.distance_name(report.metric),
        "Algorithm and version": f"{algorithm.name}, {wording.software(algorithm)}"
        + (" (declared, not observed)" if declared else ""),
        "Parameters": wording.all_parameters(algorithm.method, report.parameters) or absent,
        "Initialisation": wording.start_name(report.initialization) if report.initialization else absent,
        "Random seed": absent if report.seed is None else str(report.seed),
        "Settings examined": report.search.summary,
        "Stable across settings": _STABLE[report.stability.verdict],
        "Validation outside the map": "not examined"
        if validation.verdict == "not_examined"
        else validation.statement,
    }
    return Table([], [list(row) for row in rows.items()])


def _fidelity(report: Report) -> Table:
    rows = []
    for key in wording.in_order(report.fidelity):
        measure = report.fidelity[key]
        value = wording.score(measure.value)
        if measure.stderr is not None:
            value += f" ± {wording.score(measure.stderr)}"
        elif measure.value is not None and not measure.exact:
            value = f"≈ {value}"
        beside = [wording.score(measure.pca), wording.score(measure.chance)]
        meaning = f"Undefined: {measure.reason}" if measure.value is None else measure.meaning
        rows.append([wording.measure_title(key, measure), value, *beside, meaning])
    return Table(["Measure", "This map", "PCA", "Chance", "What it says"], rows)


def attempts(tried: list[Attempt], published: str | None = None) -> list[Block]:
    """A row for each job, then one for each setting, with its seeds together. The published run stands alone."""
    if not tried:
        return []
    groups: dict[tuple[str, str, bool], list[Attempt]] = defaultdict(list)
    for attempt in tried:
        own = published is not None and attempt.run == published
        groups[attempt.job, _setting(attempt), own].append(attempt)
    kept = [key for place, key in enumerate(groups) if place < MAX_ROWS or key[2]]
    firsts: dict[str, Attempt] = {}
    for key in kept:
        firsts.setdefault(key[0], groups[key][0])
    numbers = {job: str(number) for number, job in enumerate(firsts, 1)}
    blocks: list[Block] = [
        Table(
            ["Job", "Submitted", "Question", "Preprocessing", "Metric"],
            [[numbers[job], *_job_row(first)] for job, first in firsts.items()],
        ),
        Table(
            ["Job", "Setting", "Seeds", "Outcome", "Trustworthiness", "KNN", "CPD"],
            [[numbers[key[0]], *_attempt_row(groups[key], key[1], key[2])] for key in kept],
            marked=next((place for place, key in enumerate(kept) if key[2]), None),
        ),
    ]
    if left := len(tried) - sum(len(groups[key]) for key in kept):
        blocks.append(f"{left:,} more are not printed here. The JSON form lists every one.")
    return blocks


def _setting(attempt: Attempt) -> str:
    setting = ", ".join([wording.method_name(attempt.method, attempt.parameters), *wording.choices(attempt)])
    return f"{setting} (imported)" if attempt.origin == "declared" else setting


def _job_row(attempt: Attempt) -> list[str]:
    return [
        moment(attempt.submitted_at) + (f" by {attempt.author}" if attempt.author else ""),
        attempt.question or "–",
        ", ".join(attempt.preprocess) or "none",
        attempt.metric,
    ]


def _attempt_row(group: list[Attempt], setting: str, published: bool) -> list[str]:
    seeds = [str(attempt.seed) for attempt in group if attempt.seed is not None]
    outcomes = Counter("made" if attempt.run else attempt.state for attempt in group)
    scores = []
    for name in _SCORES:
        values = [value for attempt in group if (value := attempt.metrics.get(name)) is not None]
        ends = dict.fromkeys(map(wording.score, (min(values, default=None), max(values, default=None))))
        scores.append(" to ".join(ends))
    return [
        setting,
        ", ".join(seeds) if len(seeds) <= 4 else f"{len(seeds):,} seeds",
        "published"
        if published
        else ", ".join(f"{end} × {n}" if n > 1 else end for end, n in outcomes.items()),
        *scores,
    ]


def _stability(report: Report) -> list[Block]:
    sweep = report.stability.sweep
    rows = [
        [
            item.setting,
            str(item.maps),
            " to ".join(dict.fromkeys([str(item.fewest), str(item.most)])),
            wording.score(item.agreement),
        ]
        for item in (sweep.by_setting if sweep else [])
    ]
    return [
        report.stability.summary,
        Table(["Setting", "Maps", "Islands", "Agreement with the typical map"], rows),
    ]


def _validation(report: Report) -> list[Block]:
    audit = report.validation
    groups = [
        [
            f"{group.name} ({', '.join(group.parts)})" if group.parts else group.name,
            f"{group.rows:,}",
            ", ".join(map(wording.distinction, group.features[:3])),
        ]
        for group in (audit.groups if len(audit.groups) > 1 else [])
    ]
    pairs = [
        [f"{pair.a} and {pair.b}", _words(pair.verdict), wording.score(pair.density_ratio)]
        for pair in audit.pairs[:_PAIRS]
    ]
    associations = [item.summary for item in (*audit.explanations, *audit.agreements)]
    blocks: list[Block] = [
        audit.summary,
        [text for text in associations if text not in audit.summary],
        Table(["Group", "Rows", "Most distinguished by"], groups),
        Table(["Boundary, least clear first", "Verdict", "Density in the dip ÷ beside it"], pairs),
    ]
    if audit.next_steps:
        blocks += ["What to try next:", audit.next_steps]
    if audit.claims:
        more = f" The first {MAX_ROWS} follow." if len(audit.claims) > MAX_ROWS else ""
        blocks += [
            f"Claims tested before publication: {len(audit.claims):,}.{more}",
            Table(["Claim", "Stage", "Result"], [_claim_row(claim) for claim in audit.claims[:MAX_ROWS]]),
        ]
    return blocks


def _claim_row(claim: ClaimReport) -> list[str]:
    what = f"the groups in {claim.column}" if claim.column else "a list of labels"
    result = _words(claim.verdict or claim.state)
    if claim.verdict == "separated":
        result += f", {claim.groups_supported} groups"
    if claim.explained_by:
        result += f", and explained by {wording.series(claim.explained_by)}"
    return [f"“{claim.statement}” ({what})" if claim.statement else what, claim.stage, result]


def _record(report: Report) -> Table:
    algorithm, environment = report.algorithm, report.algorithm.environment
    rows = {
        "Run": report.run,
        "Job": report.job,
        "Dataset": report.representation.dataset,
        "Matrix SHA-256": report.representation.matrix_hash,
        "Neighbour search": wording.neighbor_search(algorithm.neighbors) if algorithm.neighbors else "",
        "Stages": "; ".join(f"{stage}: {code}" for stage, code in algorithm.parts.items()),
        "Software": ", ".join(
            wording.pairs(
                {"mapledger": environment.mapledger, "Python": environment.python, **environment.libraries}
            )
        ),
        "Machine": ", ".join([environment.platform, environment.cpu, *environment.blas]),
    }
    return Table([], [[name, text] for name, text in rows.items() if text])
