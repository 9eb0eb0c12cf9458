"""Mirror runs while they arrive, filter them, poll cheaply and export. internal_tool.sh makes its client."""

import os
import sys
import time
from pathlib import Path

from generated import AuthenticatedClient, models, types
from generated.api.datasets import upload_dataset
from generated.api.jobs import get_job, submit_job
from generated.api.runs import export_runs, list_runs

api = AuthenticatedClient(os.environ["MAPLEDGER_URL"], token=os.environ["MAPLEDGER_KEY"])
seeds, tag = list(range(int(sys.argv[1]))), f"nightly-{time.time_ns()}"

with Path("customers.csv").open("rb") as file:
    dataset = upload_dataset.sync(client=api, body=types.File(file), filename="customers.csv").id


def sweep(perplexity, prefer=""):
    quick = models.TsneSpec(method="tsne", perplexity=perplexity, early_exaggeration_iter=20, n_iter=30)
    spec = models.JobSpec(dataset, embeddings=[quick], seeds=seeds, evidence=False, tags=[tag])
    job = submit_job.sync(client=api, body=spec, prefer=prefer)
    if isinstance(job, models.Problem):
        sys.exit(job.detail)
    return job


def runs(**filters):
    """A cursor is a place in the ledger, so runs that arrive meanwhile shift no page."""
    cursor = None
    while True:
        page = list_runs.sync(
            client=api, dataset=dataset, tag=[tag], limit=1 + len(seeds) // 4, cursor=cursor, **filters
        )
        yield from page.items
        if not (cursor := page.next_):
            return


first = sweep(10, prefer="wait=3600")
second = sweep(30)
seen = [run.id for run in runs()]
print(
    f"paged: {len(seen)} runs, {len(seen) - len(set(seen))} twice, {len(set(first.runs) - set(seen))} missed"
)

etag = ""
while True:
    answer = get_job.sync_detailed(second.id, client=api, if_none_match=etag)
    if answer.status_code == 200:
        etag, second = answer.headers["etag"], answer.parsed
    elif second.state in ("succeeded", "failed", "cancelled"):
        break
    time.sleep(0.2)
print(f"polled: {second.state}, then {answer.status_code:d} with {len(answer.content)} bytes")

good = list(runs(where=["perplexity=30", "trustworthiness>0.8"]))
print(f"filtered: {len(good)} runs, of perplexity {sorted({run.parameters['perplexity'] for run in good})}")

for ending in models.ExportRunsFormat:
    Path(f"runs.{ending}").write_bytes(export_runs.sync_detailed(ending, client=api, tag=[tag]).content)
