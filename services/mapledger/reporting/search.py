"""Sum up everything that was tried on a matrix, and place the published map within it."""

from collections import Counter

from mapledger.reporting import wording
from mapledger.schemas.figures import Attempt
from mapledger.schemas.report import Rank, Search
from mapledger.schemas.runs import Run


def summarize(run: Run, attempts: list[Attempt]) -> Search:
    others = [attempt for attempt in attempts if attempt.run != run.id]
    maps = 1 + sum(attempt.run is not None for attempt in others)
    jobs = len({run.job, *(attempt.job for attempt in others)})
    uploads = len({run.dataset, *(attempt.dataset for attempt in others)})
    ranks = _ranks(run, others)

    summary = "No other map of this data was attempted."
    if others:
        scope = wording.count(jobs, "job") + (f" on {uploads} uploads" if uploads > 1 else "")
        ends = Counter(attempt.state for attempt in others if attempt.run is None)
        outcomes = {
            "made": maps,
            "failed": ends.pop("failed", 0),
            "cancelled": ends.pop("cancelled", 0),
            "unfinished": ends.total(),
        }
        told = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.items() if number)
        summary = (
            f"In {scope}, {len(others) + 1:,} maps of this data were attempted ({told})."
            if maps <= len(others)
            else f"In {scope}, {maps:,} maps of this data were made."
        )
    if maps > 1 and ranks:
        places = [
            wording.ordinal(rank.rank)
            + (f" of {rank.of:,}" if rank.of != maps else "")
            + f" by {wording.measure_name(rank.measure)}"
            for rank in ranks
        ]
        summary += f" Among them, the published map ranks {wording.series(places)}."
        if len({(tuple(attempt.preprocess), attempt.metric) for attempt in attempts if attempt.run}) > 1:
            summary += " Preprocessing or distance varied, and each map is scored against its own space."
    return Search(
        summary=summary, attempts=len(others) + 1, maps=maps, jobs=jobs, uploads=uploads, ranks=ranks
    )


def _ranks(run: Run, others: list[Attempt]) -> list[Rank]:
    ranks = []
    for name in wording.HEADLINE_MEASURES:
        if name in run.metrics and (own := run.metrics[name].value) is not None:
            scores = [score for attempt in others if (score := attempt.metrics.get(name)) is not None]
            ranks.append(
                Rank(measure=name, rank=1 + sum(score > own for score in scores), of=len(scores) + 1)
            )
    return ranks
