"""What is worth telling of each record, as plain text and tables. A notebook and the terminal both draw these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mapledger.reporting import wording
from mapledger.schemas.base import Finding, Record
from mapledger.schemas.claims import Claim
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.evidence import Audit, Evidence
from mapledger.schemas.figures import Figure, Match
from mapledger.schemas.inquiries import (
    Difference,
    Measurement,
    Placement,
    Replay,
    Reproduction,
    RunComparison,
)
from mapledger.schemas.jobs import Job
from mapledger.schemas.ledger import Verification
from mapledger.schemas.measures import Measure
from mapledger.schemas.runs import Run
from mapledger.schemas.tasks import Task

_MOST_NAMES = 8


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()


@dataclass(frozen=True)
class Summary:
    headline: str
    tables: Sequence[Table]
    """Those without rows are not shown."""


def headline(record: Record) -> str:
    return f"{record.id}: {gist(record)}"


def gist(record: Record) -> str:
    match record:
        case Dataset():
            size = f"{wording.count(record.rows, 'row')} × {wording.count(record.features, 'feature')}"
            return f"{record.options.filename}, {size}{', ERASED' * record.erased}"
        case Run():
            return setting(record)
        case Figure() if record.state == "succeeded":
            return f"{'RETRACTED: ' * bool(record.retraction)}{record.title}"
        case Job() if record.state == "succeeded":
            verdict = f", {_verdict(record.evidence)}" if record.evidence else ""
            question = f" ({record.spec.question})" if record.spec.question else ""
            return wording.count(len(record.runs), "run") + verdict + question
        case Claim() if record.audit:
            return _verdict(record.audit)
        case Replay() if record.verdict:
            return record.verdict
        case Task() if record.state == "running":
            return f"running, {record.progress.fraction:.0%}"
        case Task():
            return record.state
    return type(record).__name__


def setting(run: Run) -> str:
    return ", ".join([wording.method_name(run.method, run.parameters), *wording.setting(run)])


def of(record: Record) -> Summary:
    tables: list[Table] = []
    match record:
        case Dataset():
            tables = [_columns(record), _findings(record.findings)]
        case Run():
            tables = [_recipe(record), _fidelity(record.metrics), _findings(record.findings)]
        case Figure():
            tables = [_figure(record)]
        case Claim():
            tables = [*_audit(record.audit), _findings(record.findings)]
        case Measurement():
            tables = [_fidelity(record.metrics), _findings(record.findings)]
        case Placement():
            tables = [_findings(record.findings)]
        case Replay():
            tables = reproduction(record)
        case RunComparison():
            tables = [_agreement(record), _differences(record.differences, record.run, record.other)]
    return Summary(headline(record), [_state(record), *tables])


def of_job(job: Job, runs: Sequence[Run]) -> Summary:
    scores = wording.HEADLINE_MEASURES
    rows = [
        [
            run.id + " *" * (run.id == job.recommended),
            setting(run),
            *(wording.score(run.metrics[name].value if name in run.metrics else None) for name in scores),
        ]
        for run in runs
    ]
    maps = Table("Runs (* is recommended)", rows, ["run", "setting", *map(wording.measure_name, scores)])
    return Summary(headline(job), [_state(job), maps, *_audit(job.evidence)[:1], _findings(job.findings)])


def of_result(dataset: Dataset, job: Job, run: Run, figure: Figure, told: Sequence[Finding] = ()) -> Summary:
    """`told` are findings that the reader has just seen."""
    findings = [
        finding for finding in [*dataset.findings, *job.findings, *run.findings] if finding not in told
    ]
    tables = [_recipe(run), _fidelity(run.metrics), *_audit(job.evidence)[:1], _findings(findings)]
    colored = f", coloured by {figure.color_by}" if figure.color_by else ""
    return Summary(headline(figure) + colored, tables)


def of_verification(subject: str, result: Verification, signer_unchecked: bool = False) -> Summary:
    hint = (
        " Anyone can sign: compare it with the publisher's, or give that as --public-key." * signer_unchecked
    )
    facts = {
        "Checked": ", ".join(f"{name} {number:,}" for name, number in result.checked.items()),
        "Signed by": result.signer and f"{result.signer}{'.' * signer_unchecked}{hint}",
    }
    faults = Table("Faults", [[fault.code, fault.subject, fault.message] for fault in result.faults])
    verdict = "verified" if result.ok else f"FAILED, with {wording.count(len(result.faults), 'fault')}"
    return Summary(f"{subject}: {verdict}", [_facts("", facts), faults])


def reproduction(result: Reproduction) -> list[Table]:
    checks = [
        [check.name, wording.score(check.value), wording.score(check.bound), "yes" if check.passed else "no"]
        for check in result.checks
    ]
    return [
        _facts("", {"Result": result.summary}),
        Table("Checks", checks, ["check", "value", "bound", "passed"]),
        _differences(result.differences, "then", "now"),
    ]


def _facts(title: str, facts: Mapping[str, str | None]) -> Table:
    return Table(title, [[name, text] for name, text in facts.items() if text])


def _state(record: Record) -> Table:
    if not isinstance(record, Task) or record.state == "succeeded":
        return Table("", [])
    return _facts(
        "", {"Cause": record.error.message} if record.error else {"Progress": record.progress.message}
    )


def _columns(dataset: Dataset) -> Table:
    fates: dict[tuple[str, str], list[str]] = {}
    for column in dataset.columns:
        fates.setdefault((column.role, column.reason), []).append(column.name)
    rows = [[role, _some(names), reason] for (role, reason), names in fates.items()]
    return Table("Columns", rows, ["role", "columns", "why"])


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _findings(findings: Iterable[Finding]) -> Table:
    once = dict.fromkeys((finding.severity, finding.message) for finding in findings)
    return Table("Findings", sorted(once, key=lambda row: row[0] != "warning"))


def _recipe(run: Run) -> Table:
    steps = "; ".join(step.summary for step in run.recipe.preprocessing)
    facts = {"Map": setting(run), "Preprocessing": steps or "none", "Distance": run.recipe.metric}
    return _facts("Recipe", facts | {"Note": " ".join(wording.marks(run)), "Run": run.id, "Job": run.job})


def _fidelity(metrics: Mapping[str, Measure]) -> Table:
    rows = [
        [
            wording.measure_title(key, metrics[key]),
            *map(wording.score, (metrics[key].value, metrics[key].pca)),
        ]
        for key in wording.in_order(metrics)
        if metrics[key].value is not None
    ]
    return Table("Fidelity", rows, ["measure", "this map", "PCA"])


def _verdict(audit: Audit) -> str:
    said = {"separated": f"separated into {audit.groups_supported} groups", "not_shown": "groups not shown"}
    return said.get(audit.verdict, audit.verdict.replace("_", " "))


def _audit(audit: Audit | None) -> list[Table]:
    """The verdict, and then its boundaries."""
    if audit is None:
        return []
    facts = {
        "Verdict": _verdict(audit),
        "Why": audit.summary,
        "Stability": audit.stability_summary if isinstance(audit, Evidence) else None,
        "Next": " ".join(audit.next_steps),
    }
    pairs = [
        [pair.a, pair.b, pair.verdict.replace("_", " "), wording.score(pair.density_ratio)]
        for pair in audit.pairs
    ]
    return [
        _facts("Are there groups?", facts),
        Table("Boundaries", pairs, ["between", "and", "verdict", "density ratio"]),
    ]


def _figure(figure: Figure) -> Table:
    retraction = figure.retraction
    match: Match | None = getattr(figure, "match", None)
    facts = {
        "Match": f"{match.kind}, similarity {wording.score(match.similarity)}" if match else None,
        "Same picture as": ", ".join(match.also) if match else None,
        "RETRACTED": retraction.reason if retraction else None,
        "Superseded by": retraction.superseded_by if retraction else None,
        "Caption": figure.caption,
        "Run": figure.run,
        "Published": f"{figure.created_at:%Y-%m-%d %H:%M} UTC by {figure.author}",
        "Shared": "with anyone who has the link" if figure.public else None,
    }
    return _facts("", facts)


def _agreement(comparison: RunComparison) -> Table:
    if (result := comparison.result) is None:
        return Table("", [])
    overlap = (
        f"{wording.score(result.neighbor_overlap)} (chance {wording.score(result.neighbor_overlap_chance)})"
    )
    facts = {
        f"Shared neighbours, k = {result.k}": overlap,
        "Procrustes disparity": wording.score(result.procrustes_disparity),
        "Rows that moved most": _some([str(row) for row in result.moved_most]),
    }
    return _facts("", facts)


def _differences(differences: Sequence[Difference], first: str, second: str) -> Table:
    rows = [[item.name, wording.value(item.first), wording.value(item.second)] for item in differences]
    return Table("Differences", rows, ["in", first, second])
