"""Fill the reporting template from the record."""

from collections.abc import Sequence

from mapledger.reporting import prose, search, wording
from mapledger.schemas.claims import Claim
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import Attempt, Figure
from mapledger.schemas.jobs import Job
from mapledger.schemas.report import (
    Algorithm,
    ClaimReport,
    Question,
    Report,
    Representation,
    StabilityReport,
    Validation,
)
from mapledger.schemas.runs import Run
from mapledger.schemas.tasks import FINAL


def build(
    figure: Figure,
    run: Run,
    job: Job,
    dataset: Dataset,
    attempts: list[Attempt],
    claims: list[Claim],
    siblings: Sequence[Run] = (),
    dimensions: int = 2,
) -> Report:
    """`siblings` are the job's runs. A job repeats their findings, which say nothing of this map."""
    tried = search.summarize(run, attempts)
    stability, validation = _stability(job), _validation(job, claims)
    methods, references = prose.methods(run, dataset, tried, stability, validation)
    theirs = {finding.code for sibling in siblings for finding in sibling.findings}
    findings = [*dataset.findings, *run.findings, *(item for item in job.findings if item.code not in theirs)]
    return Report(
        figure=figure.id,
        title=figure.title,
        run=run.id,
        job=job.id,
        author=figure.author,
        published_at=figure.created_at,
        caption=prose.caption(figure, run, dataset, tried, validation, dimensions),
        question=_question(job, attempts),
        representation=Representation(
            summary=prose.representation(dataset),
            dataset=dataset.id,
            rows=dataset.rows,
            features=dataset.features,
            kind=dataset.options.representation,
            description=dataset.options.description,
            trained_on=dataset.options.trained_on,
            matrix_hash=dataset.matrix_hash,
        ),
        preprocessing=run.recipe.preprocessing,
        metric=run.recipe.metric,
        algorithm=Algorithm(
            **dict(run.engine),
            method=run.method,
            name=wording.method_name(run.method, run.parameters),
            origin=run.origin,
            neighbors=run.recipe.neighbors,
            environment=run.environment,
        ),
        parameters=run.parameters,
        initialization=wording.start(run),
        seed=run.seed,
        settings_examined=attempts,
        search=tried,
        stability=stability,
        validation=validation,
        fidelity={
            key: run.metrics[key].model_copy(update={"data": None}) for key in wording.in_order(run.metrics)
        },
        caveats=prose.caveats(run, findings, tried, stability, validation),
        methods=methods,
        references=references,
    )


def public(report: Report) -> Report:
    """Without any key's name, and without the words of anyone but the publisher."""

    def anonymous(author: str | None, words: str) -> dict[str, None]:
        return {"author": None} if author == report.author else {"author": None, words: None}

    question = report.question if report.question and report.question.author == report.author else None
    claims = [
        claim.model_copy(update=anonymous(claim.author, "statement")) for claim in report.validation.claims
    ]
    attempts = [
        item.model_copy(update=anonymous(item.author, "question")) for item in report.settings_examined
    ]
    # The values by which rows were selected are the one place where a report can name a row.
    steps = [
        step.model_copy(update={"parameters": step.parameters | {"values": None}})
        if step.op == "select_rows"
        else step
        for step in report.preprocessing
    ]
    return report.model_copy(
        update={
            "author": None,
            "preprocessing": steps,
            "question": question and question.model_copy(update={"author": None}),
            "settings_examined": attempts,
            "validation": report.validation.model_copy(update={"claims": claims}),
        }
    )


def _question(job: Job, attempts: list[Attempt]) -> Question | None:
    if not job.spec.question:
        return None
    earlier = [
        item for item in attempts if item.run and item.job != job.id and item.submitted_at < job.created_at
    ]
    return Question(
        text=job.spec.question, author=job.author, declared_at=job.created_at, earlier_maps=len(earlier)
    )


def _why_unexamined(job: Job) -> str:
    if not job.spec.evidence:
        return "the job was submitted with evidence turned off"
    if job.state not in FINAL:
        return "the job had not finished when the figure was published"
    return "the job was cancelled first" if job.state == "cancelled" else "the job ended without evidence"


def _stability(job: Job) -> StabilityReport:
    if job.evidence is None:
        summary = f"Stability across settings was not examined: {_why_unexamined(job)}."
        return StabilityReport(verdict="not_examined", summary=summary)
    evidence = job.evidence
    return StabilityReport(
        verdict=evidence.stability, summary=evidence.stability_summary, sweep=evidence.sweep
    )


def _validation(job: Job, claims: list[Claim]) -> Validation:
    tested = [
        ClaimReport(
            **{name: getattr(claim, name) for name in ClaimReport.model_fields if name != "explained_by"},
            explained_by=[
                item.name or item.kind.replace("_", " ")
                for item in (claim.audit.explanations if claim.audit else [])
                if item.boundaries
            ],
        )
        for claim in claims
    ]
    if job.evidence:
        return Validation(**dict(job.evidence), claims=tested)
    reason = _why_unexamined(job)
    return Validation(
        verdict="not_examined",
        groups_supported=None,
        reason=reason,
        summary=f"Whether the islands are groups in the original space was not examined: {reason}.",
        statement="Whether the islands are groups was not examined.",
        claims=tested,
    )
